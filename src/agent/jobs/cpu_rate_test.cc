#include "agent/jobs/cpu_rate.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

TEST(CpuRate, ItNeedsHalfASecondAndThenFollowsTheRecentUse) {
  CpuRate rate;
  rate.Add(100s, 1h);
  rate.Add(100s + 20ms, 1h + 10ms);
  EXPECT_EQ(rate.Cores(), std::nullopt);
  rate.Add(101s, 1h + 2500ms);
  EXPECT_EQ(rate.Cores(), 2.5);
  for (auto now = 102s; now <= 105s; ++now) rate.Add(now, 1h + 2500ms);
  EXPECT_EQ(rate.Cores(), 0);
}

}  // namespace
}  // namespace gpuward::agent
