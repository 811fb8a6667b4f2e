#include "model/catalogue/catalogue.h"

#include <gtest/gtest.h>

#include "model/catalogue/dcgm.h"

namespace gpuward {
namespace {

TEST(Catalogue, EveryNameLeadsBackToItsOwnRow) {
  for (const MetricInfo& metric : Catalogue()) {
    EXPECT_EQ(FindMetric(metric.key), &metric);
    EXPECT_EQ(FindMetric(PrometheusName(metric)), &metric);
    for (const std::string_view name : {metric.dcgm.name, metric.dcgm.alias}) {
      EXPECT_EQ(FindMetric(name), name.empty() ? nullptr : &metric) << name;
    }
  }
}

TEST(Catalogue, EveryRowHasAMeaningACaveatAndASource) {
  for (const MetricInfo& metric : Catalogue()) {
    std::string sources;
    for (const DriverInterface interface : kAllValues<DriverInterface>)
      sources += metric.SourceIn(interface);
    for (const std::string_view text : {metric.meaning, metric.caveat, {sources}}) {
      EXPECT_TRUE(text.ends_with('.')) << metric.key;
    }
  }
}

TEST(Dcgm, EveryDefaultCounterIsServed) {
  for (const DcgmCounter& counter : DefaultDcgmCounters())
    EXPECT_NE(counter.field, nullptr) << counter.name;
}

TEST(Dcgm, ConvertingBackLosesNoWholeUnit) {
  const Node node;
  Gpu gpu;
  for (int whole = 0; whole <= 100; ++whole) {
    gpu.sample.readings[Metric::kUtilization] = whole / 100.0;
    EXPECT_EQ(FindDcgmField("DCGM_FI_DEV_GPU_UTIL")->NumberOf({{&gpu}, node}), whole);
    const double millijoules = 987'654'321'000.0 + whole;
    gpu.sample.readings[Metric::kEnergy] = millijoules / 1000;
    EXPECT_EQ(FindDcgmField("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION")->NumberOf({{&gpu}, node}),
              millijoules);
  }
}

TEST(Dcgm, BusIdsHaveEightDomainDigitsInUpperCase) {
  EXPECT_EQ(NvmlBusId("000f:1a:00.0"), "0000000F:1A:00.0");
  EXPECT_EQ(NvmlBusId(""), "");
}

}  // namespace
}  // namespace gpuward
