#include "model/process_list.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

/// The node has been up for ten hours.
Node NodeWith(std::vector<Process> processes) {
  return {.name = "n",
          .taken_at = 10h,
          .gpus = {{.sample = {.read_at = 10h, .processes = std::move(processes)}}}};
}

std::vector<std::uint32_t> Pids(const std::vector<ProcessOnGpu>& entries) {
  std::vector<std::uint32_t> pids;
  pids.reserve(entries.size());
  for (const ProcessOnGpu& entry : entries) pids.push_back(entry.process->pid);
  return pids;
}

TEST(SelectProcesses, AProcessThatWasNotWatchedForLongEnoughIsUndecided) {
  const Node node = NodeWith({
      {.pid = 1, .started_at = 1h, .idle_since = 8h, .worked_at = 8h},
      {.pid = 2, .started_at = 1h, .idle_since = 9h},
      {.pid = 3, .started_at = 1h, .idle_since = 10h - 5min},
      {.pid = 4, .started_at = 1h},
      {.pid = 5, .started_at = 10h - 6min, .idle_since = 10h - 5min},
      {.pid = 6, .started_at = 1h, .idle_since = 10h - 5min, .worked_at = 10h - 30min},
      {.pid = 7, .started_at = 1h, .worked_at = 10h},
  });
  const ProcessSelection selection = SelectProcesses(node, {.idle_for = 1h});
  EXPECT_THAT(Pids(selection.matching), ElementsAre(1, 2));
  EXPECT_THAT(Pids(selection.undecided), ElementsAre(3, 4));
}

TEST(SelectProcesses, AProcessOfAnUnknownUserIsUndecidedUnlessItFailsAnotherTest) {
  const Node node = NodeWith({{.pid = 1, .uid = 7, .idle_since = 1h},
                              {.pid = 2, .uid = 8, .idle_since = 1h},
                              {.pid = 3, .idle_since = 1h},
                              {.pid = 4, .worked_at = 10h}});
  const ProcessSelection selection = SelectProcesses(node, {.uid = 7, .idle_for = 1h});
  EXPECT_THAT(Pids(selection.matching), ElementsAre(1));
  EXPECT_THAT(Pids(selection.undecided), ElementsAre(3));
}

TEST(ProcessTimes, TheySurviveTheMoveToAMachineThatBootedLater) {
  Node node = NodeWith({{.started_at = 1h, .idle_since = 8h, .worked_at = 8h}, {.worked_at = 10h}});
  ConvertToLocalClock(node, 1min);
  const std::vector<ProcessOnGpu> all = SelectProcesses(node, {}).matching;
  EXPECT_EQ(AgeOf(*all[0].process, node.taken_at), 9h);
  EXPECT_EQ(IdleTimeOf(all[0]), IdleTime{2h});
  EXPECT_EQ(AgeOf(*all[1].process, node.taken_at), std::nullopt);
  EXPECT_EQ(IdleTimeOf(all[1]), IdleTime());
}

}  // namespace
}  // namespace gpuward
