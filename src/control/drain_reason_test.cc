#include "control/drain_reason.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward {
namespace {

using enum SchedulerState;

class DrainReasonTest : public testing::Test {
 protected:
  DrainReasonTest() {
    node_.ready = true;
    node_.gpus.push_back({.index = 0, .identity = {.uuid = "GPU-0"}});
    node_.drain.state = kInService;
  }

  void Find(std::string_view code, Health severity) {
    AddReason(node_.gpus[0],
              {.code = std::string(code), .message = "bad", .action = "", .severity = severity});
  }
  void SetOwnDrain(std::string reason) {
    node_.drain.state = kDrainedByGpuward;
    node_.drain.scheduler_reason = std::move(reason);
  }
  std::optional<std::string> OnSlurm() const { return DrainWantedByAgent(node_, false); }
  std::optional<std::string> OnKubernetes() const { return DrainWantedByAgent(node_, true); }

  Node node_;
};

TEST_F(DrainReasonTest, IsCutOnlyOverTheLimit) {
  Find("lost", Health::kLost);
  std::string& message = node_.gpus[0].reasons[0].message;
  message.clear();
  EXPECT_EQ(DrainReason(node_, Health::kLost), "gpuward: GPU 0 lost:");
  const std::string start = "gpuward: GPU 0 lost: ";
  message.resize(Limit("A reason given to Slurm") - start.size(), 'x');
  EXPECT_EQ(DrainReason(node_, Health::kLost), start + message);
  message += 'x';
  EXPECT_EQ(DrainReason(node_, Health::kLost), start + message.substr(2) + '~');
}

TEST_F(DrainReasonTest, TheAgentAndTheHooksGiveTheSameReason) {
  node_.drain.by_operator = true;
  node_.drain.operator_reason = "\"fan\"";
  Find("xid", Health::kFailed);
  EXPECT_EQ(OnSlurm(), "gpuward: GPU 0 failed: bad; drained by an operator: fan");
  EXPECT_EQ(OnSlurm(), DrainReason(node_, Health::kFailed));
  EXPECT_EQ(OnKubernetes(), "gpuward: drained by an operator: fan");
}

TEST_F(DrainReasonTest, ARepairDrainsOnlyWhileItIsUnderWay) {
  Repair& repair = node_.repairs.emplace_back(Repair{.uuid = "GPU-0", .index = 0, .cause = "Xid"});
  EXPECT_EQ(OnSlurm(), std::nullopt);
  repair.step = RepairStep::kCancelled;
  EXPECT_EQ(OnSlurm(), std::nullopt);
  repair.step = RepairStep::kTesting;
  Find(kInRepairCode, Health::kFailed);
  EXPECT_EQ(OnSlurm(), "gpuward: GPU 0 is being repaired: Xid");
  EXPECT_EQ(OnKubernetes(), OnSlurm());
}

TEST_F(DrainReasonTest, AFaultKeepsADrainButStartsNone) {
  Find("xid", Health::kFailed);
  EXPECT_EQ(OnSlurm(), std::nullopt);
  SetOwnDrain("gpuward: drained by an operator");
  EXPECT_EQ(OnSlurm(), "gpuward: GPU 0 failed: bad");
  EXPECT_EQ(OnKubernetes(), "");
}

TEST_F(DrainReasonTest, AnUnrepairedGpuDrainsItsNodeUnlessItCanBeWithdrawnAlone) {
  Find(kNotRepairedCode, Health::kFailed);
  EXPECT_EQ(OnSlurm(), "gpuward: GPU 0 failed: bad");
  EXPECT_EQ(OnKubernetes(), std::nullopt);
}

TEST_F(DrainReasonTest, AHooksDrainForAWarningStaysWhileTheWarningDoes) {
  SetOwnDrain("gpuward: GPU 0 warning: bad");
  EXPECT_EQ(OnSlurm(), "");
  Find("hot", Health::kWarning);
  EXPECT_EQ(OnSlurm(), std::nullopt);
  SetOwnDrain("gpuward: drained by an operator: a warning: b");
  EXPECT_EQ(OnSlurm(), "");
}

TEST_F(DrainReasonTest, WhileHealthIsUnknownOnlyAnOperatorsDrainIsLifted) {
  SetOwnDrain("gpuward: GPU 0 failed: bad; drained by an operator");
  node_.agent.store_error = "the disk is full";
  EXPECT_EQ(OnSlurm(), std::nullopt);
  node_.agent.store_error.clear();
  node_.gpus.clear();
  EXPECT_EQ(OnSlurm(), std::nullopt);
  SetOwnDrain("gpuward: drained by an operator");
  EXPECT_EQ(OnSlurm(), "");
  node_.ready = false;
  EXPECT_EQ(OnSlurm(), std::nullopt);
}

}  // namespace
}  // namespace gpuward
