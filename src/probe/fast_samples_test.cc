#include "probe/fast_samples.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::probe {
namespace {

TEST(FastSamples, OverTheLimitADevicesLowestPeakIsDropped) {
  const std::size_t max = Limit("Memory peaks between two rounds");
  for (const std::size_t count : {max, max + 1}) {
    FastSamples fast_samples;
    const auto nobody = [] { return std::vector<Process>(); };
    fast_samples.RecordMemory("another", 1, nobody);
    for (std::size_t left = count; left > 0; --left)
      fast_samples.RecordMemory("", static_cast<double>(left), nobody);
    Sample sample;
    fast_samples.MoveInto(sample);
    EXPECT_EQ(sample.memory_samples.size(), 1 + max);
    EXPECT_EQ(sample.memory_samples.back().memory_used_bytes, count == max ? 1 : 2);
  }
}

}  // namespace
}  // namespace gpuward::probe
