#include "probe/glances.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::probe {
namespace {

TEST(Glances, PastTheLimitADevicesLowestPeakGoes) {
  const std::size_t most = Limit("Memory peaks between two rounds");
  for (const std::size_t count : {most, most + 1}) {
    Glances glances;
    const auto nobody = [] { return std::vector<Process>(); };
    glances.NoteMemory("another", 1, nobody);
    for (std::size_t left = count; left > 0; --left)
      glances.NoteMemory("", static_cast<double>(left), nobody);
    Sample sample;
    glances.Conclude(sample);
    EXPECT_EQ(sample.memory_samples.size(), 1 + most);
    EXPECT_EQ(sample.memory_samples.back().memory_used_bytes, count == most ? 1 : 2);
  }
}

}  // namespace
}  // namespace gpuward::probe
