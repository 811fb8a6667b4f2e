#include "server/nodes/job_verdicts.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

ReplicaLiveness OneReplica() { return {{"replica"}, {}, {}}; }

/// Returns a node whose only GPU has been in `state` for 5 minutes by the node's own clock.
std::shared_ptr<const NodeEntry> NodeWith(std::string name, std::string group, WorkState state,
                                          bool connected = true, WallTime now = WallTime(100h)) {
  NodeEntry entry{.name = std::move(name),
                  .status = {.replica = "replica", .connected = connected}};
  GpuActivity gpu{{"GPU-" + entry.name, 0}, state};
  if (state != WorkState::kWorking) gpu.stall = GpuStall{now - 5min, false, 1, 0.02F};
  entry.status.summary.jobs = {{std::move(group), 7, "42", now, 4min, {}, {gpu}}};
  return std::make_shared<NodeEntry>(std::move(entry));
}

TEST(JudgeJobs, OnlyJobsWithSeveralPartsGetAVerdict) {
  const auto verdicts = JudgeJobs(
      std::array{NodeWith("a", "one", WorkState::kSpinning),
                 NodeWith("b", "one", WorkState::kWorking),
                 NodeWith("c", "two", WorkState::kSpinning),
                 NodeWith("d", "", WorkState::kSpinning), NodeWith("e", "", WorkState::kSpinning)},
      OneReplica());
  ASSERT_EQ(verdicts.size(), 2);
  EXPECT_EQ(verdicts.at("a"), std::vector{JobVerdict{7}});
}

TEST(JudgeJobs, ANodeThatIsDownIsTheSuspectWhateverItLastReported) {
  const auto verdicts =
      JudgeJobs(std::array{NodeWith("a", "one", WorkState::kSpinning),
                           NodeWith("b", "one", WorkState::kWorking, false, WallTime(100h) - 5min)},
                OneReplica());
  EXPECT_THAT(verdicts.at("a").at(0).diagnoses.at(0).evidence,
              testing::StartsWith("GPU 0 of b stopped giving readings"));
}

TEST(JudgeJobs, ANodeWhoseAgentStoppedLongBeforeTheHangIsNotBlamed) {
  const auto verdicts =
      JudgeJobs(std::array{NodeWith("a", "one", WorkState::kSpinning),
                           NodeWith("b", "one", WorkState::kSpinning),
                           NodeWith("c", "one", WorkState::kWorking, false, WallTime(99h))},
                OneReplica());
  EXPECT_THAT(verdicts.at("a").at(0).diagnoses.at(0).evidence,
              testing::StartsWith("both GPUs showed"));
}

TEST(JudgeJobs, AWrongClockDoesNotHideAHang) {
  const auto verdicts =
      JudgeJobs(std::array{NodeWith("a", "one", WorkState::kSpinning),
                           NodeWith("b", "one", WorkState::kStopped, true, WallTime(101h))},
                OneReplica());
  EXPECT_EQ(verdicts.at("a").at(0).diagnoses.at(0).gpus.at(0).node, "b");
}

}  // namespace
}  // namespace gpuward::server
