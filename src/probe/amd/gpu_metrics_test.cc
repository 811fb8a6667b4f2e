#include "probe/amd/gpu_metrics.h"

#include <algorithm>
#include <cstring>
#include <random>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "model/catalogue/catalogue.h"

namespace gpuward::probe::amd {
namespace {

struct Version {
  int format;
  int revision;
  std::size_t size;
};

constexpr auto kVersions = std::to_array<Version>({{1, 0, 80},
                                                   {1, 1, 96},
                                                   {1, 2, 104},
                                                   {1, 3, 120},
                                                   {1, 4, 288},
                                                   {1, 5, 360},
                                                   {1, 6, 1664},
                                                   {1, 7, 2208},
                                                   {1, 8, 3872},
                                                   {1, 9, 400},
                                                   {2, 0, 120},
                                                   {2, 1, 120},
                                                   {2, 2, 128},
                                                   {2, 3, 152},
                                                   {2, 4, 168},
                                                   {3, 0, 264}});

template <typename Number>
void Put(std::string& bytes, std::size_t offset, Number number) {
  bytes.resize(std::max(bytes.size(), offset + sizeof number));
  std::memcpy(bytes.data() + offset, &number, sizeof number);
}

std::string Blank(const Version& version) {
  std::string bytes(version.size, '\xFF');
  Put(bytes, 0,
      static_cast<std::uint32_t>(version.size | version.format << 16 | version.revision << 24));
  return bytes;
}

std::string Noise() {
  const Version version = kVersions[*rc::gen::inRange<std::size_t>(0, kVersions.size())];
  std::string bytes = Blank(version);
  std::mt19937 random(*rc::gen::arbitrary<unsigned>());
  // Most bytes are zero, so that many values are small enough to be plausible.
  std::generate(bytes.begin() + 4, bytes.end(),
                [&] { return static_cast<char>(random() % 3 == 0 ? random() : 0); });
  return bytes;
}

TEST(GpuMetrics, AllOnesIsNeverANumber) {
  for (const Version& version : kVersions) {
    const GpuMetrics metrics = ParseGpuMetrics(Blank(version)).value();
    EXPECT_EQ(metrics.readings, Readings()) << version.format << "." << version.revision;
    EXPECT_FALSE(metrics.link_read_bytes || metrics.UtilizationOf(0, 1));
  }
}

TEST(GpuMetrics, TheVersionDecidesAndNotTheSize) {
  for (const auto& [version, celsius] : {std::pair(Version{1, 3, 120}, 50.0), {{2, 1, 120}, 0.5}}) {
    std::string bytes = Blank(version);
    Put<std::uint16_t>(bytes, 4, 50);
    EXPECT_EQ(ParseGpuMetrics(bytes)->readings[Metric::kTemperature], celsius);
  }
  EXPECT_FALSE(ParseGpuMetrics(Blank({1, 10, 120})));
  EXPECT_FALSE(ParseGpuMetrics(Blank({4, 0, 120})));
}

TEST(GpuMetrics, Mi300sEnergyMovesBetweenRevisions) {
  for (const auto& [version, offset] :
       {std::pair(kVersions[4], 24), {kVersions[5], 88}, {kVersions[6], 16}, {kVersions[8], 24}}) {
    std::string bytes = Blank(version);
    Put<std::uint64_t>(bytes, offset, 3 << 15);
    EXPECT_EQ(ParseGpuMetrics(bytes)->readings[Metric::kEnergy], 1.5);
  }
}

TEST(GpuMetrics, Mi300sRolloversFollowItsReplays) {
  for (const auto& [version, offset] : {std::pair(kVersions[4], 88),
                                        {kVersions[5], 152},
                                        {kVersions[6], 104},
                                        {kVersions[8], 112}}) {
    std::string bytes = Blank(version);
    Put(bytes, offset, std::array<std::uint64_t, 2>{9, 2});
    EXPECT_EQ(ParseGpuMetrics(bytes)->readings[Metric::kPcieReplays], 9);
    EXPECT_EQ(ParseGpuMetrics(bytes)->readings[Metric::kPcieReplayRollovers], 2);
  }
}

TEST(GpuMetrics, ACoolHotspotThrottlesNothing) {
  std::string bytes = Blank({1, 3, 120});
  Put<std::uint64_t>(bytes, 112, 1ULL << 36);
  for (const auto& [celsius, throttled] : {std::pair(54, 0), {109, 1}}) {
    Put(bytes, 6, static_cast<std::uint16_t>(celsius));
    EXPECT_EQ(ParseGpuMetrics(bytes)->readings[Metric::kThrottleThermal], throttled);
  }
}

RC_GTEST_PROP(GpuMetrics, ArbitraryBytesNeverYieldAnImpossibleValue, ()) {
  const GpuMetrics metrics = ParseGpuMetrics(Noise()).value();
  for (const MetricInfo& metric : Catalogue()) {
    const double value = metrics.readings[metric.id].value_or(0);
    RC_ASSERT(value >= 0);
    if (UnitOf(metric) == "ratio") RC_ASSERT(value <= 1);
    if (UnitOf(metric) == "celsius") RC_ASSERT(value <= 200);
  }
  RC_ASSERT(
      metrics.UtilizationOf(*rc::gen::inRange(-1, 10), *rc::gen::inRange(0, 70)).value_or(0) <= 1);
}

RC_GTEST_PROP(GpuMetrics, BytesBeyondTheStatedSizeAreIgnored, (const std::string& padding)) {
  const std::string bytes = Noise();
  RC_ASSERT(ParseGpuMetrics(bytes + padding)->readings == ParseGpuMetrics(bytes)->readings);
}

RC_GTEST_PROP(GpuMetrics, AShortReadLosesValuesAndInventsNone, ()) {
  const std::string bytes = Noise();
  const Readings whole = ParseGpuMetrics(bytes)->readings;
  const auto cut =
      ParseGpuMetrics(bytes.substr(0, *rc::gen::inRange<std::size_t>(0, bytes.size())));
  for (const Metric metric :
       {Metric::kTemperature, Metric::kPower, Metric::kEnergy, Metric::kMemoryClock}) {
    if (cut && cut->revision != 9 && cut->readings[metric])
      RC_ASSERT(*cut->readings[metric] == whole[metric].value_or(-1));
  }
}

RC_GTEST_PROP(GpuMetrics, ASelfDescribedTableIsReadInAnyOrderAmongUnknownAttributes,
              (unsigned seed)) {
  const auto attribute = [](std::uint64_t id, std::uint64_t type,
                            const std::vector<std::uint64_t>& values) {
    std::string bytes;
    Put(bytes, 0, values.size() | id << 10 | type << 20 | 3 << 24);
    for (const std::uint64_t value : values)
      bytes.append(reinterpret_cast<const char*>(&value), 1 << (type / 2));
    return bytes;
  };
  const auto watts = *rc::gen::inRange<std::uint64_t>(1, 1000);
  std::vector<std::string> attributes{attribute(3, 2, {watts}), attribute(7, 6, {watts << 16}),
                                      attribute(40, 4, {10, 30, 50, 70})};
  for (int unknown = *rc::gen::inRange(0, 9); unknown > 0; --unknown) {
    attributes.push_back(
        attribute(100 + unknown, *rc::gen::inRange(0, 8), std::vector<std::uint64_t>(unknown, 7)));
  }
  std::ranges::shuffle(attributes, std::mt19937(seed));
  std::string bytes = Blank({1, 9, 8});
  Put(bytes, 4, static_cast<std::uint32_t>(attributes.size()));
  for (const std::string& each : attributes) bytes += each;
  Put(bytes, 0, static_cast<std::uint16_t>(bytes.size()));

  const GpuMetrics metrics = ParseGpuMetrics(bytes).value();
  RC_ASSERT(metrics.readings[Metric::kPower].value_or(0) == static_cast<double>(watts));
  RC_ASSERT(metrics.readings[Metric::kEnergy].value_or(0) == static_cast<double>(watts));
  RC_ASSERT(metrics.UtilizationOf(1, 2).value_or(0) == 0.6);
}

}  // namespace
}  // namespace gpuward::probe::amd
