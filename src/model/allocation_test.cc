#include "model/allocation.h"

#include <gtest/gtest.h>

namespace gpuward {
namespace {

using enum Allocation;

TEST(StateOf, FollowsTheModeAndTheUse) {
  EXPECT_EQ(StateOf(ComputeMode::kDefault, Health::kOk, false), kUnallocated);
  EXPECT_EQ(StateOf(ComputeMode::kDefault, Health::kWarning, true), kShared);
  EXPECT_EQ(StateOf(ComputeMode::kExclusiveProcess, Health::kOk, false), kUnallocated);
  EXPECT_EQ(StateOf(ComputeMode::kExclusiveProcess, Health::kOk, true), kExclusive);
  EXPECT_EQ(StateOf(ComputeMode::kExclusiveThread, Health::kOk, true), kExclusive);
  EXPECT_EQ(StateOf(std::nullopt, Health::kOk, true), kShared);
}

TEST(StateOf, AProhibitedOrUnknownModeIsUnavailable) {
  EXPECT_EQ(StateOf(ComputeMode::kProhibited, Health::kOk, false), kUnavailable);
  EXPECT_EQ(StateOf(ComputeMode::kUnknown, Health::kOk, false), kUnavailable);
}

TEST(StateOf, AnUnhealthyGpuIsUnavailable) {
  for (const Health health : {Health::kFailed, Health::kUnresponsive, Health::kLost}) {
    EXPECT_EQ(StateOf(ComputeMode::kDefault, health, false), kUnavailable);
  }
}

TEST(InUse, FallsBackOnMemoryAndUtilizationAndThenAssumesUse) {
  Readings readings;
  EXPECT_TRUE(InUse(readings));
  readings[Metric::kMemoryUsed] = 4 << 20;
  EXPECT_FALSE(InUse(readings));
  readings[Metric::kUtilization] = 0.2;
  EXPECT_TRUE(InUse(readings));
  readings[Metric::kUtilization] = 0;
  readings[Metric::kMemoryUsed] = 500 << 20;
  EXPECT_TRUE(InUse(readings));
  readings[Metric::kRunningProcesses] = 0;
  EXPECT_FALSE(InUse(readings));
}

}  // namespace
}  // namespace gpuward
