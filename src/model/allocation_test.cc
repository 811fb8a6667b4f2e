#include "model/allocation.h"

#include <gtest/gtest.h>

namespace gpuward {
namespace {

using enum Allocation;

TEST(AllocationOf, FollowsTheModeAndTheUse) {
  EXPECT_EQ(AllocationOf(ComputeMode::kDefault, Health::kOk, false), kUnallocated);
  EXPECT_EQ(AllocationOf(ComputeMode::kDefault, Health::kWarning, true), kShared);
  EXPECT_EQ(AllocationOf(ComputeMode::kExclusiveProcess, Health::kOk, false), kUnallocated);
  EXPECT_EQ(AllocationOf(ComputeMode::kExclusiveProcess, Health::kOk, true), kExclusive);
  EXPECT_EQ(AllocationOf(ComputeMode::kExclusiveThread, Health::kOk, true), kExclusive);
  EXPECT_EQ(AllocationOf(std::nullopt, Health::kOk, true), kShared);
}

TEST(AllocationOf, AProhibitedOrUnknownModeIsUnavailable) {
  EXPECT_EQ(AllocationOf(ComputeMode::kProhibited, Health::kOk, false), kUnavailable);
  EXPECT_EQ(AllocationOf(ComputeMode::kUnknown, Health::kOk, false), kUnavailable);
}

TEST(AllocationOf, AnUnhealthyGpuIsUnavailable) {
  for (const Health health : {Health::kFailed, Health::kUnresponsive, Health::kLost}) {
    EXPECT_EQ(AllocationOf(ComputeMode::kDefault, health, false), kUnavailable);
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
