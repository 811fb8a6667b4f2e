#include "agent/sampling/odometers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using testing::ElementsAre;

/// -1 stands for a missing value.
std::vector<double> Shown(Metric metric, std::vector<double> counts) {
  Odometers odometers;
  for (double& count : counts) {
    Sample sample;
    if (count >= 0) sample.readings[metric] = count;
    odometers.Correct("GPU-1", sample);
    count = sample.readings[metric].value_or(-1);
  }
  return counts;
}

TEST(Odometers, CountOnAcrossAResetAndAGap) {
  EXPECT_THAT(Shown(Metric::kEnergy, {100, 110, 5, 5, 15, -1, 2}),
              ElementsAre(100, 110, 115, 115, 125, -1, 127));
}

TEST(Odometers, ASmallStepBackDoesNotDoubleTheCount) {
  EXPECT_THAT(Shown(Metric::kMemoryRead, {1000, 990, 995}), ElementsAre(1000, 1000, 1005));
}

TEST(Odometers, OneBadReadDoesNotDoubleTheCount) {
  EXPECT_THAT(Shown(Metric::kEnergy, {1000, 1, 1, 1020, 1030}),
              ElementsAre(1000, 1001, 1001, 1020, 1030));
}

TEST(Odometers, ErrorCountsCanBeCleared) {
  EXPECT_THAT(Shown(Metric::kEccCorrectedVolatile, {9, 0}), ElementsAre(9, 0));
}

}  // namespace
}  // namespace gpuward::agent
