// Tests the answers about links and the fabric that the simulator does not give.

#include "probe/nvidia/links.h"

#include <gtest/gtest.h>

#include "probe/nvidia/fabric.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Metric;

TEST(NvLinks, APortThatAppearsLaterIsFoundAndOneThatHidesIsDown) {
  static unsigned shown = 0;
  CallStats::OfThisThread() = {};
  NvmlLibrary nvml;
  nvml.DeviceGetFieldValues.address = [](Device, int count, FieldValue* fields) {
    for (FieldValue& field : std::span(fields, count)) {
      if (field.field != Field::kLinkState || field.scope >= shown) continue;
      field.status = Return::kSuccess;
      field.type = ValueType::kUnsignedInt;
      field.value.u32 = kLinkActive;
    }
    return Return::kSuccess;
  };
  NvLinks links(nvml, nullptr);
  Sample sample;
  const auto read = [&](unsigned ports, ReadPace pace) {
    shown = ports;
    links.Read({.disabled = {}, .slowest = pace}, sample);
    return std::pair(sample.readings[kActiveLinks].value_or(-1),
                     sample.readings[kLinkPorts].value_or(-1));
  };
  EXPECT_EQ(read(0, ReadPace::kEveryMinute), std::pair(-1.0, -1.0));
  EXPECT_EQ(read(4, ReadPace::kEvery30Seconds), std::pair(4.0, 4.0));
  EXPECT_EQ(read(3, ReadPace::kEvery5Seconds), std::pair(3.0, 4.0));
  EXPECT_EQ(sample.topology.links.size(), 3);
}

TEST(NvLinks, ThePortsErrorCountsReplaceTheTotalsWhereTheyAnswer) {
  static Return answer = Return::kSuccess;
  static int requests = 0;
  requests = 0;
  CallStats::OfThisThread() = {};
  NvmlLibrary nvml;
  nvml.DeviceGetFieldValues.address = [](Device, int count, FieldValue* fields) {
    requests += fields->field == Field::kPortReplayErrors ? 1 : 0;
    for (FieldValue& field : std::span(fields, count)) {
      if (field.scope >= 2) continue;
      field.type = ValueType::kUnsignedInt;
      field.value.u32 = field.field == Field::kPortCrcErrors ? 50 : kLinkActive;
      if (field.field == Field::kLinkState) field.status = Return::kSuccess;
      if (field.field >= Field::kPortReplayErrors && field.field <= Field::kPortCrcErrors)
        field.status = answer;
    }
    return Return::kSuccess;
  };
  const auto read = [&](NvLinks& links, Return status) {
    answer = status;
    Sample sample;
    sample.readings[kLinkCrcFlitErrors] = 7;
    links.Read({}, sample);
    return sample.readings[kLinkCrcFlitErrors];
  };
  NvLinks volta(nvml, nullptr);
  EXPECT_EQ(read(volta, Return::kNotSupported), 7);
  EXPECT_EQ(read(volta, Return::kNotSupported), 7);
  EXPECT_EQ(requests, 1);
  NvLinks hopper(nvml, nullptr);
  EXPECT_EQ(read(hopper, Return::kSuccess), 100);
  EXPECT_EQ(read(hopper, Return::kUnknown), Absent(Missing::kError));
  EXPECT_EQ(read(hopper, Return::kNotSupported), Absent(Missing::kNotSupported));
}

TEST(Fabric, AGpuThatFinishesWithNotSupportedHasNoFabric) {
  CallStats::OfThisThread() = {};
  NvmlLibrary nvml;
  nvml.DeviceGetGpuFabricInfoV.address = [](Device, FabricInfo* info) {
    info->state = kFabricCompleted;
    info->status = Return::kNotSupported;
    return Return::kSuccess;
  };
  Sample sample{.readings = Readings(Missing::kStale)};
  const Readings& readings = sample.readings;
  Fabric(nvml, nullptr).Read({}, sample);
  EXPECT_EQ(readings[kFabricState], Absent(Missing::kNotSupported));
  EXPECT_EQ(readings[kFabricError], Absent(Missing::kNotSupported));
}

}  // namespace
}  // namespace gpuward::probe::nvidia
