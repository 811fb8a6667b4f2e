#include "control/node_text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/fleet.h"

namespace gpuward {
namespace {

using testing::HasSubstr;

DrainNotice NoticeOf(const DrainStatus& drain) {
  return DrainNoticeOf(drain, "gpu01").value_or(DrainNotice());
}

TEST(DrainNotice, EachDrainHasItsOwnWayBackIntoService) {
  DrainStatus drain{.scheduler = Scheduler::kSlurm, .state = SchedulerState::kInService};
  EXPECT_FALSE(DrainNoticeOf(drain, "gpu01"));

  drain.state = SchedulerState::kDrainedByGpuward;
  EXPECT_THAT(NoticeOf(drain).action, HasSubstr("by itself"));

  drain.state = SchedulerState::kDrainedByOthers;
  drain.scheduler_reason = "new disk";
  drain.by_operator = true;
  drain.operator_reason = "fan";
  EXPECT_EQ(NoticeOf(drain).message,
            "the node is drained by an operator: fan, and drained in Slurm: new disk");
  EXPECT_THAT(NoticeOf(drain).action,
              HasSubstr("`gpuward nodes resume gpu01` and `scontrol update nodename=gpu01"));

  drain.scheduler = Scheduler::kKubernetes;
  EXPECT_THAT(NoticeOf(drain).action, HasSubstr("`kubectl uncordon gpu01`"));
}

TEST(DeviceState, OnlyAFreeDeviceReadsAsDrained) {
  EXPECT_EQ(StateOf(Allocation::kUnallocated, {}), "unallocated");
  EXPECT_EQ(StateOf(Allocation::kUnallocated, {.by_operator = true}), "drained");
  EXPECT_EQ(StateOf(Allocation::kShared, {.by_operator = true}), "shared");
}

TEST(ReconnectAdvice, ItFollowsTheReason) {
  const auto advice = [](NodeState state, std::string_view reason) {
    return std::string(
        ReconnectAdviceFor({.name = "gpu01", .state = state, .reason = std::string(reason)}));
  };
  EXPECT_EQ(advice(NodeState::kDrained, kAgentStoppedReason), "");
  EXPECT_THAT(advice(NodeState::kDown, kAgentStoppedReason), HasSubstr("start the agent"));
  EXPECT_THAT(advice(NodeState::kDown, kRevokedReason), HasSubstr("a new token"));
  EXPECT_THAT(advice(NodeState::kUnknown, kNotJoinedReason), HasSubstr("gpuward join"));
  EXPECT_THAT(advice(NodeState::kDown, "the connection was reset"), HasSubstr("gpuward doctor"));
}

}  // namespace
}  // namespace gpuward
