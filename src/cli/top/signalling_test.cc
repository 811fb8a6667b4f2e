#include "cli/top/signalling.h"

#include <unistd.h>

#include <gtest/gtest.h>

#include "host/procfs.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;

std::string Said(const Result<>& result) { return result ? "yes" : result.error().message; }

TEST(Signalling, TakesACurrentListWithOurOwnPids) {
  const Process process{.pid = 7, .name = "python", .started_at = 5s};
  const Process unseen{.pid = 8, .name = "python"};
  const Scene here{.now = 10s,
                   .pid_namespace = "pid:[1]",
                   .node = Node{.name = "n",
                                .taken_at = 10s,
                                .max_age = 3s,
                                .gpus = {{.sample = {.processes = {process, unseen}}}},
                                .agent = {.pid_namespace = "pid:[1]"}}};
  const auto when = [&](const std::function<void(Scene&)>& change, const Process& which) {
    Scene scene = here;
    change(scene);
    return Said(CheckSignallable(scene, which));
  };
  EXPECT_EQ(Said(CheckSignallable(here, process)), "yes");
  EXPECT_EQ(Said(CheckSignallable(here, unseen)), "the agent cannot see it");
  EXPECT_EQ(when([](Scene& s) { s.node->simulation = "h100"; }, unseen), "it is simulated");
  EXPECT_EQ(when([](Scene& s) { s.fleet = Fleet(); }, process), "it is on another node");
  EXPECT_EQ(when([](Scene& s) { s.now = 20s; }, process), "the list of processes is stale");
  EXPECT_EQ(when([](Scene& s) { s.pid_namespace = "pid:[2]"; }, process),
            "the agent's PIDs are of another PID namespace");
  EXPECT_EQ(when([](Scene& s) { s.node->gpus[0].sample.processes[0].started_at = 9s; }, process),
            "it is no longer on a GPU");
}

TEST(Signalling, ReachesOnlyTheProcessWithThatStartAndName) {
  const Process self{.pid = static_cast<std::uint32_t>(getpid()),
                     .name = "top_test",
                     .started_at = ReadProcessStat("/proc/self")->started_at};
  EXPECT_EQ(Said(SendSignal(self, 0)), "yes");
  Process other = self;
  other.started_at -= 10ms;
  EXPECT_EQ(Said(SendSignal(other, 0)), "another process has its PID here");
  other = self;
  other.name = "python";
  EXPECT_EQ(Said(SendSignal(other, 0)), "another process has its PID here");
  other.pid = 0;
  EXPECT_EQ(Said(SendSignal(other, 0)), "it has ended");
}

}  // namespace
}  // namespace gpuward::cli::top
