#include "api/gpu_documents.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward::api {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(GpusJson, AZeroIsAValueAndAMissingValueHasAReason) {
  Gpu gpu{.index = 0, .identity = {"GPU-1"}, .sample = {.read_at = 10s}};
  gpu.sample.readings[Metric::kUtilization] = 0;
  gpu.sample.readings[Metric::kMemoryBusy] = Absent(Missing::kNotPermitted);
  const std::string json = GpusJson({.name = "n", .gpus = {gpu}}, 10400ms);
  EXPECT_THAT(
      json,
      HasSubstr(
          R"("metrics":{"utilization_ratio":0},"missing":{"memory_busy_ratio":"not_permitted",)"));
  EXPECT_THAT(json, HasSubstr(R"("age_seconds":0.4,)"));
}

TEST(GpusJson, WhatIsNotKnownIsNull) {
  const std::string json = GpusJson({.name = "n", .gpus = {{.identity = {"GPU-1"}}}}, 1s);
  for (const char* key : {"index", "name", "pci_address", "minor", "age_seconds", "compute_mode"}) {
    EXPECT_THAT(json, HasSubstr("\"" + std::string(key) + "\":null"));
  }
}

}  // namespace
}  // namespace gpuward::api
