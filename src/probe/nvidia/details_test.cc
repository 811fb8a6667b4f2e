// Tests when the readers of `NvidiaDetails` call the driver, which the simulator does not show.

#include <gtest/gtest.h>

#include "probe/nvidia/error_locations.h"
#include "probe/nvidia/port_counts.h"
#include "probe/nvidia/properties.h"
#include "probe/nvidia/sensors.h"
#include "probe/nvidia/supported_clocks.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Property;

class NvidiaDetailsTest : public testing::Test {
 protected:
  NvidiaDetailsTest() {
    CallStats::OfThisThread() = {};
    calls = 0;
    answer = Return::kSuccess;
  }

  static inline int calls = 0;
  static inline Return answer = Return::kSuccess;
  NvmlLibrary nvml_;
  Sample sample_;
  NvidiaDetails& details_ = DetailsOf(sample_);
};

TEST_F(NvidiaDetailsTest, WhatNeverChangesIsReadUntilItIsKnown) {
  nvml_.DeviceGetModuleId.address = [](Device, unsigned* id) {
    *id = ++calls;
    return answer;
  };
  PropertyReader reader(nvml_, nullptr);
  answer = Return::kUnknown;
  reader.Read({}, details_);
  EXPECT_EQ(details_.properties[kModuleId], Absent(Missing::kError));
  answer = Return::kSuccess;
  for (int minute = 0; minute < 3; ++minute) reader.Read({}, details_);
  EXPECT_EQ(details_.properties[kModuleId], 2);
}

TEST_F(NvidiaDetailsTest, ASettingIsReadEveryMinuteUnlessTheGpuLacksIt) {
  nvml_.DeviceGetApplicationsClock.address = [](Device, Clock, unsigned* megahertz) {
    *megahertz = 1000 + ++calls;
    return answer;
  };
  PropertyReader reader(nvml_, nullptr);
  reader.Read({}, details_);
  reader.Read({.disabled = {}, .slowest = ReadPace::kEvery30Seconds}, details_);
  reader.Read({}, details_);
  EXPECT_EQ(details_.properties[kApplicationMemoryClock], 1004e6);
  answer = Return::kNotSupported;
  for (int minute = 0; minute < 3; ++minute) reader.Read({}, details_);
  EXPECT_EQ(calls, 6);
}

TEST_F(NvidiaDetailsTest, ADisabledCollectorMakesNoCallAndIsNotMistakenForAMissingFeature) {
  nvml_.DeviceGetMaxClockInfo.address = [](Device, Clock, unsigned* megahertz) {
    *megahertz = ++calls;
    return answer;
  };
  RoundPlan round{};
  round.disabled.Add(Collector::kClocks);
  PropertyReader reader(nvml_, nullptr);
  reader.Read(round, details_);
  EXPECT_EQ(details_.properties[kMaxVideoClock], Absent(Missing::kDisabled));
  reader.Forget();
  reader.Read({}, details_);
  EXPECT_EQ(details_.properties[kMaxVideoClock], 1e6);
}

// The numbers are those of nvml.h in CUDA 12.8, 12.9, 13.0.0 and 13.2.
TEST_F(NvidiaDetailsTest, EachDriverIsAskedForAFieldByItsOwnNumber) {
  nvml_.DeviceGetFieldValues.address = [](Device, int count, FieldValue* fields) {
    for (FieldValue& field : std::span(fields, count))
      field.value.u32 = std::to_underlying(field.field);
    return answer;
  };
  const auto numbers = [&](const char* version) {
    nvml_.field_numbering = FieldNumbering(version);
    std::vector<unsigned> asked;
    for (const Field wanted : {Field::kRecoveryAction, Field::kPowerSmoothing, Field::kThermalTime,
                               Field::kPowerBrakeTime, Field::kPeakPowerMultiplier}) {
      FieldValue field = RequestFor(wanted);
      ReadFields(nvml_, nullptr, std::span(&field, 1));
      EXPECT_EQ(field.field, wanted);
      asked.push_back(field.value.u32);
    }
    return asked;
  };
  for (const char* version : {"570.195.03", "580.82.07", "580.105.08", "590.48.01", ""})
    EXPECT_EQ(numbers(version), (std::vector{230U, 251U, 269U, 271U, 274U})) << version;
  for (const char* version : {"575.51.03", "580.65.06"})
    EXPECT_EQ(numbers(version), (std::vector{230U, 256U, 251U, 253U, 274U})) << version;
}

TEST_F(NvidiaDetailsTest, TheTimeOfTheLogsFlushIsRightInAnyUnit) {
  static Uint64 given = 0;
  nvml_.DeviceGetLastBBXFlushTime.address = [](Device, Uint64* time, unsigned long* duration) {
    *time = given;
    *duration = 1;
    return answer;
  };
  for (const Uint64 per_second : {1, 1'000, 1'000'000, 1'000'000'000}) {
    given = 1'720'600'224 * per_second;
    PropertyReader(nvml_, nullptr).Read({}, details_);
    EXPECT_EQ(details_.properties[kLogFlushTime], 1'720'600'224) << per_second;
  }
}

TEST_F(NvidiaDetailsTest, TheErrorsByLocationAreNotAskedForAfterAFailure) {
  nvml_.DeviceGetMemoryErrorCounter.address = [](Device, EccError, EccCounter, MemoryLocation,
                                                 Uint64*) {
    ++calls;
    return Return::kUnknown;
  };
  sample_.readings[Metric::kEccEnabled] = 1;
  sample_.readings[Metric::kEccCorrectedAggregate] = 1;
  sample_.readings[Metric::kSramUncorrectedVolatile] = Absent(Missing::kNotSupported);
  ErrorLocations(nvml_, nullptr).Read({}, sample_);
  EXPECT_EQ(calls, 1);
}

TEST_F(NvidiaDetailsTest, SupportedClocksWithUnevenStepsLoseNoClock) {
  static constexpr std::array kCores{1410U, 1395U, 1380U, 1372U, 1365U, 1357U, 210U};
  nvml_.DeviceGetSupportedMemoryClocks.address = [](Device, unsigned* count, unsigned* clocks) {
    *count = 2;
    std::ranges::copy(std::array{405U, 877U}, clocks);
    return answer;
  };
  nvml_.DeviceGetSupportedGraphicsClocks.address = [](Device, unsigned memory, unsigned* count,
                                                      unsigned* clocks) {
    *count = memory == 877 ? kCores.size() : 1;
    std::ranges::copy(kCores, clocks);
    return answer;
  };
  const std::vector<ClockRun> runs{
      {877, 1410, 15, 3}, {877, 1372, 7, 2}, {877, 1357, 1147, 2}, {405, 1410, 0, 1}};
  EXPECT_EQ(ReadSupportedClocks(nvml_, nullptr), runs);
}

TEST_F(NvidiaDetailsTest, RetiredPagesAreListedAgainOnlyAfterAChangeOrAFailure) {
  nvml_.DeviceGetRetiredPages_v2.address = [](Device, RetirementCause, unsigned* count,
                                              Uint64* addresses, Uint64* times) {
    *count = 1;
    *addresses = ++calls;
    *times = 7;
    return answer;
  };
  ErrorLocations locations(nvml_, nullptr);
  const auto read = [&](double pages, Return status) {
    answer = status;
    sample_.readings[Metric::kRetiredUncorrectedPages] = pages;
    locations.Read({}, sample_);
    return details_.retired_pages;
  };
  EXPECT_TRUE(read(0, Return::kSuccess).empty());
  EXPECT_TRUE(read(1, Return::kUnknown).empty());
  const std::vector<RetiredPage> one{{2, 7, true}};
  EXPECT_EQ(read(1, Return::kSuccess), one);
  EXPECT_EQ(read(1, Return::kSuccess), one);
}

TEST_F(NvidiaDetailsTest, AnOlderGpusPortsAreAskedForErrorsOnlyOnceTheTotalRises) {
  nvml_.DeviceGetFieldValues.address = [](Device, int count, FieldValue* fields) {
    ++calls;
    for (FieldValue& field : std::span(fields, count))
      field = {field.field,
               0,
               0,
               0,
               ValueType::kUnsignedLongLong,
               answer,
               {std::to_underlying(field.field)}};
    return answer;
  };
  details_.ports = {0, 5, 7};
  PortCountReader reader(nvml_, nullptr);
  const auto read = [&](double total) {
    sample_.readings[Metric::kLinkReplayErrors] = total;
    reader.ReadEarlyErrors(sample_);
    return details_.port_counts.at(0).values;
  };
  EXPECT_EQ(read(0), std::vector<double>(3, 0));
  EXPECT_EQ(read(9), std::vector<double>({46, 51, 109}));
  EXPECT_EQ(read(9).size(), 3);
  EXPECT_EQ(calls, 1);
}

}  // namespace
}  // namespace gpuward::probe::nvidia
