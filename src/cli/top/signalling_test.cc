#include "cli/top/signalling.h"

#include <unistd.h>

#include <gtest/gtest.h>

#include "host/procfs.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;

std::string MessageOf(const Result<>& result) { return result ? "yes" : result.error().message; }

TEST(Signalling, RequiresACurrentListFromTheSamePidNamespace) {
  const Process process{.pid = 7, .name = "python", .started_at = 5s};
  const Process unseen{.pid = 8, .name = "python"};
  const TopData here{.now = 10s,
                     .pid_namespace = "pid:[1]",
                     .node = Node{.name = "n",
                                  .taken_at = 10s,
                                  .max_age = 3s,
                                  .gpus = {{.sample = {.processes = {process, unseen}}}},
                                  .agent = {.pid_namespace = "pid:[1]"}}};
  const auto when = [&](const std::function<void(TopData&)>& change, const Process& which) {
    TopData data = here;
    change(data);
    return MessageOf(CheckSignallable(data, which));
  };
  EXPECT_EQ(MessageOf(CheckSignallable(here, process)), "yes");
  EXPECT_EQ(MessageOf(CheckSignallable(here, unseen)), "the agent cannot see it");
  EXPECT_EQ(when([](TopData& s) { s.node->simulation = "h100"; }, unseen), "it is simulated");
  EXPECT_EQ(when([](TopData& s) { s.fleet = FleetData(); }, process), "it is on another node");
  EXPECT_EQ(when([](TopData& s) { s.now = 20s; }, process), "the list of processes is stale");
  EXPECT_EQ(when([](TopData& s) { s.pid_namespace = "pid:[2]"; }, process),
            "the agent is in another PID namespace");
  EXPECT_EQ(when([](TopData& s) { s.node->gpus[0].sample.processes[0].started_at = 9s; }, process),
            "it is no longer on a GPU");
}

TEST(Signalling, ReachesOnlyTheProcessWithThatStartAndName) {
  const Process self{.pid = static_cast<std::uint32_t>(getpid()),
                     .name = "top_test",
                     .started_at = ReadProcessStat("/proc/self")->started_at};
  EXPECT_EQ(MessageOf(SendSignal(self, 0)), "yes");
  Process other = self;
  other.started_at -= 10ms;
  EXPECT_EQ(MessageOf(SendSignal(other, 0)), "another process has its PID here");
  other = self;
  other.name = "python";
  EXPECT_EQ(MessageOf(SendSignal(other, 0)), "another process has its PID here");
  other.pid = 0;
  EXPECT_EQ(MessageOf(SendSignal(other, 0)), "it has ended");
}

}  // namespace
}  // namespace gpuward::cli::top
