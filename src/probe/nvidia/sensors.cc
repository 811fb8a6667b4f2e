#include "probe/nvidia/sensors.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gpuward::probe::nvidia {
namespace {

using enum Metric;

constexpr double kMaxPlausibleCelsius = 200;
constexpr unsigned kMaxFans = 16;

struct FieldMetric {
  Metric metric;
  Field field;
  UnitScale unit = {};
  unsigned scope = 0;
};

constexpr auto kFieldMetrics = std::to_array<FieldMetric>({
    {kMemoryTemperature, Field::kMemoryTemperature},
    {kInstantPower, Field::kInstantPower, kMilli},
    {kRetiredCorrectedPages, Field::kRetiredSingleBit},
    {kRetiredUncorrectedPages, Field::kRetiredDoubleBit},
    {kPageRetirementPending, Field::kRetiredPending},
    {kRemappedCorrectedRows, Field::kRemappedCorrectable},
    {kRemappedUncorrectedRows, Field::kRemappedUncorrectable},
    {kRowRemapPending, Field::kRemappedPending},
    {kRowRemapFailed, Field::kRemappedFailure},
    {kLinkCrcFlitErrors, Field::kLinkCrcFlitErrors},
    {kLinkCrcDataErrors, Field::kLinkCrcDataErrors},
    {kLinkReplayErrors, Field::kLinkReplayErrors},
    {kLinkRecoveryErrors, Field::kLinkRecoveryErrors},
    {kRecoveryAction, Field::kRecoveryAction},
    {kMemoryPower, Field::kAveragePower, kMilli, kMemoryPowerScope},
    {kModulePower, Field::kAveragePower, kMilli, kModulePowerScope},
    {kInstantModulePower, Field::kInstantPower, kMilli, kModulePowerScope},
    {kThrottledSoftwareThermal, Field::kThermalTime, kNano},
    {kThrottledHardwareThermal, Field::kHardwareThermalTime, kNano},
    {kThrottledPowerBrake, Field::kPowerBrakeTime, kNano},
    {kPcieReplayRollovers, Field::kPcieReplayRollovers},
});

template <typename T>
bool Unsupported(const NvmlResult<T>& outcome) {
  return !outcome && MissingFor(outcome.error()) == Missing::kNotSupported;
}

class Sensors {
 public:
  Sensors(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Readings& readings)
      : nvml_(nvml), device_(device), round_(round), readings_(readings), before_(readings) {}

  void ReadAll() {
    if (round_.Due(kBar1Total)) ReadBar1(nvml_, device_, readings_);
    ReadCodecs();
    ReadTemperatures();
    ReadPower();
    ReadClocks();
    ReadThrottling();
    ReadFieldMetrics();
    ReadEcc();
    ReadRemappedRowsDirectly();
    ReadPcie();
    Read(kFanSpeed, [&] { return FastestFan(); });
    Read(kPersistenceEnabled, [&] { return Flag(nvml_.DeviceGetPersistenceMode.Get(device_)); });
    Read(kDisplayActive, [&] { return Flag(nvml_.DeviceGetDisplayActive.Get(device_)); });
    Read(kVgpuLicensed, [&] { return Licensed(); });
  }

 private:
  template <typename Reader>
  void Read(Metric metric, Reader read) {
    round_.Read(readings_, metric, read);
  }

  /// Handles the common case of one call that returns one number.
  template <typename Call, typename... Inputs>
  void Read(Metric metric, UnitScale unit, const Call& call, Inputs... inputs) {
    Read(metric, [&] { return Scaled(call.Get(device_, inputs...), unit); });
  }

  /// Reads a metric at its own slow pace, and also when `leader` has changed in this round.
  template <typename Reader>
  void ReadAfter(Metric leader, Metric metric, Reader read) {
    if (round_.Due(metric) || readings_[leader] != before_[leader]) readings_[metric] = read();
  }

  void ReadCodecs() {
    const auto codec = [&](const auto& call) {
      unsigned percent = 0;
      const auto period = call.Get(device_, &percent);
      return Scaled(period ? percent : period, kPercent);
    };
    Read(kEncoderUtilization, [&] { return codec(nvml_.DeviceGetEncoderUtilization); });
    Read(kDecoderUtilization, [&] { return codec(nvml_.DeviceGetDecoderUtilization); });
    Read(kJpegUtilization, [&] { return codec(nvml_.DeviceGetJpgUtilization); });
    Read(kOpticalFlowUtilization, [&] { return codec(nvml_.DeviceGetOfaUtilization); });
    if (!round_.Due(kEncoderSessions)) return;
    unsigned sessions = 0;
    unsigned frame_rate = 0;
    const auto latency = nvml_.DeviceGetEncoderStats.Get(device_, &sessions, &frame_rate);
    readings_[kEncoderSessions] = Scaled(latency ? sessions : latency);
    readings_[kEncoderFrameRate] = Scaled(latency ? frame_rate : latency);
    readings_[kEncoderLatency] = Scaled(latency, kMicro);
  }

  void ReadTemperatures() {
    Read(kTemperature, [&]() -> Reading {
      Temperature core{VersionWord<Temperature>(1), Sensor::kGpu, 0};
      const Return status = nvml_.DeviceGetTemperatureV(device_, &core);
      if (status == Return::kSuccess) return core.temperature;
      if (MissingFor(status) != Missing::kNotSupported) return AbsentFor(status);
      return Scaled(nvml_.DeviceGetTemperature.Get(device_, Sensor::kGpu));
    });
    Read(kSlowdownTemperature, {}, nvml_.DeviceGetTemperatureThreshold, Threshold::kSlowdown);
    Read(kShutdownTemperature, {}, nvml_.DeviceGetTemperatureThreshold, Threshold::kShutdown);
    Read(kTemperatureMargin, [&] {
      const auto answer = AskVersion(1, nvml_.DeviceGetMarginTemperature, device_);
      return answer ? Celsius(1).Convert(answer->margin) : AbsentFor(answer.error());
    });
  }

  void ReadPower() {
    Read(kPower, kMilli, nvml_.DeviceGetPowerUsage);
    Read(kPowerLimit, kMilli, nvml_.DeviceGetEnforcedPowerLimit);
    ReadAfter(kPowerLimit, kConfiguredPowerLimit,
              [&] { return Scaled(nvml_.DeviceGetPowerManagementLimit.Get(device_), kMilli); });
    Read(kDefaultPowerLimit, kMilli, nvml_.DeviceGetPowerManagementDefaultLimit);
    if (!round_.Due(kMaxPowerLimit)) return;
    unsigned min = 0;
    const auto max = nvml_.DeviceGetPowerManagementLimitConstraints.Get(device_, &min);
    readings_[kMinPowerLimit] = Scaled(max ? min : max, kMilli);
    readings_[kMaxPowerLimit] = Scaled(max, kMilli);
  }

  void ReadClocks() {
    Read(kCoreClock, kMega, nvml_.DeviceGetClockInfo, Clock::kSm);
    Read(kMemoryClock, kMega, nvml_.DeviceGetClockInfo, Clock::kMemory);
    Read(kVideoClock, kMega, nvml_.DeviceGetClockInfo, Clock::kVideo);
    Read(kMaxCoreClock, kMega, nvml_.DeviceGetMaxClockInfo, Clock::kSm);
    Read(kMaxMemoryClock, kMega, nvml_.DeviceGetMaxClockInfo, Clock::kMemory);
    Read(kPerformanceState, [&]() -> Reading {
      const auto state = nvml_.DeviceGetPerformanceState.Get(device_);
      if (!state) return AbsentFor(state.error());
      if (*state > PerformanceState::kSlowest) return Absent(Missing::kNotSupported);
      return static_cast<unsigned>(*state);
    });
  }

  void ReadThrottling() {
    if (round_.Due(kThrottleIdle)) {
      auto mask = nvml_.DeviceGetCurrentClocksEventReasons.Get(device_);
      if (Unsupported(mask)) mask = nvml_.DeviceGetCurrentClocksThrottleReasons.Get(device_);
      const auto set = [&](Metric metric, Uint64 bit) {
        readings_[metric] = mask ? Reading((*mask & bit) != 0 ? 1 : 0) : AbsentFor(mask.error());
      };
      set(kThrottleIdle, kClocksIdle);
      set(kThrottleClockSetting, kClocksSetting);
      set(kThrottlePowerCap, kClocksPowerCap);
      set(kThrottleHardwareSlowdown, kClocksHardwareSlowdown);
      set(kThrottleSyncBoost, kClocksSyncBoost);
      set(kThrottleThermal, kClocksThermal);
      set(kThrottleHardwareThermal, kClocksHardwareThermal);
      set(kThrottlePowerBrake, kClocksPowerBrake);
      set(kThrottleDisplayClock, kClocksDisplay);
    }
    // nvml.h says that CUDA 14 removes this function, and names the field that replaces each
    // policy.
    const auto time = [&](Metric metric, Policy policy, Field successor) {
      Read(metric, [&] {
        const auto held = nvml_.DeviceGetViolationStatus.Get(device_, policy);
        if (held ||
            (held.error() != Return::kFunctionNotFound && held.error() != Return::kDeprecated))
          return Scaled(held, &ViolationTime::violation_time, kNano);
        FieldValue field = RequestFor(successor);
        ReadFields(nvml_, device_, std::span(&field, 1));
        return ValueOf(field, kNano);
      });
    };
    time(kThrottledPower, Policy::kPower, Field::kPowerTime);
    time(kThrottledThermal, Policy::kThermal, Field::kThermalTime);
    time(kThrottledSyncBoost, Policy::kSyncBoost, Field::kSyncBoostTime);
    time(kThrottledBoardLimit, Policy::kBoardLimit, Field::kBoardLimitTime);
    time(kThrottledLowUtilization, Policy::kLowUtilization, Field::kLowUtilizationTime);
    time(kThrottledReliability, Policy::kReliability, Field::kReliabilityTime);
  }

  void ReadFieldMetrics() {
    std::vector<FieldValue> fields;
    for (const FieldMetric& wanted : kFieldMetrics) {
      if (round_.Due(wanted.metric)) fields.push_back(RequestFor(wanted.field, wanted.scope));
    }
    ReadFields(nvml_, device_, fields);
    for (auto field = fields.begin(); const FieldMetric& wanted : kFieldMetrics) {
      Read(wanted.metric, [&] {
        return wanted.metric == kMemoryTemperature ? MemoryTemperature(*field++)
                                                   : ValueOf(*field++, wanted.unit);
      });
    }
  }

  static Reading MemoryTemperature(FieldValue field) {
    // R545 writes an unsigned int but labels it a double. GPUs without the sensor may report 0.
    if (field.type == ValueType::kDouble && field.value.real < 1)
      field.type = ValueType::kUnsignedInt;
    const Reading celsius = ValueOf(field);
    if (celsius == 0) return Absent(Missing::kNotSupported);
    return celsius.value_or(0) > kMaxPlausibleCelsius ? Absent(Missing::kError) : celsius;
  }

  // Field values are not used for ECC, because they have the wrong type, and hold garbage when ECC
  // is off.
  void ReadEcc() {
    // The counts depend on the mode, so a failure to read the mode must not last long.
    const bool retry =
        IsAbsent(readings_[kEccEnabled], Missing::kError) && round_.Due(kEccUncorrectedVolatile);
    if (retry || round_.Due(kEccEnabled)) {
      Enabled current = Enabled::kNo;
      const auto pending = nvml_.DeviceGetEccMode.Get(device_, &current);
      readings_[kEccEnabled] = Flag(pending ? current : pending);
      readings_[kPendingEccEnabled] = Flag(pending);
    }
    const auto count = [&](EccError error, EccCounter counter) {
      const Reading& enabled = readings_[kEccEnabled];
      if (enabled != 1) return enabled ? Absent(Missing::kNotSupported) : enabled;
      return Scaled(nvml_.DeviceGetTotalEccErrors.Get(device_, error, counter));
    };
    const auto read_both = [&](EccError error, Metric since_load, Metric lifetime) {
      Read(since_load, [&] { return count(error, EccCounter::kVolatile); });
      ReadAfter(since_load, lifetime, [&] { return count(error, EccCounter::kAggregate); });
    };
    read_both(EccError::kCorrected, kEccCorrectedVolatile, kEccCorrectedAggregate);
    read_both(EccError::kUncorrected, kEccUncorrectedVolatile, kEccUncorrectedAggregate);
  }

  void ReadRemappedRowsDirectly() {
    if (!round_.Due(kRowRemapFailed) || readings_[kRowRemapFailed]) return;
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    const auto failed =
        nvml_.DeviceGetRemappedRows.Get(device_, &corrected, &uncorrected, &pending);
    if (!failed) return;
    readings_[kRemappedCorrectedRows] = corrected;
    readings_[kRemappedUncorrectedRows] = uncorrected;
    readings_[kRowRemapPending] = std::min(pending, 1U);
    readings_[kRowRemapFailed] = std::min(*failed, 1U);
  }

  void ReadPcie() {
    Read(kPcieGeneration, {}, nvml_.DeviceGetCurrPcieLinkGeneration);
    Read(kPcieMaxGeneration, {}, nvml_.DeviceGetMaxPcieLinkGeneration);
    Read(kPcieLanes, {}, nvml_.DeviceGetCurrPcieLinkWidth);
    Read(kPcieMaxLanes, {}, nvml_.DeviceGetMaxPcieLinkWidth);
    Read(kPcieReplays, {}, nvml_.DeviceGetPcieReplayCounter);
  }

  Reading FastestFan() {
    const unsigned fans = std::min(nvml_.DeviceGetNumFans.Get(device_).value_or(0), kMaxFans);
    Reading fastest = Absent(Missing::kNotSupported);
    for (unsigned fan = 0; fan < fans; ++fan) {
      const Reading speed = Scaled(nvml_.DeviceGetFanSpeed_v2.Get(device_, fan), kOpenEndedPercent);
      if (speed.value_or(-1) > fastest.value_or(-1)) fastest = speed;
    }
    return fastest ? fastest : Scaled(nvml_.DeviceGetFanSpeed.Get(device_), kOpenEndedPercent);
  }

  Reading Licensed() {
    const auto licence = nvml_.DeviceGetGridLicensableFeatures_v4.Get(device_);
    if (!licence) return AbsentFor(licence.error());
    if (licence->supported == 0) return Absent(Missing::kNotSupported);
    return std::ranges::any_of(licence->features, [](const LicensableFeature& feature) {
      return feature.enabled != 0 && feature.licensed != 0;
    });
  }

  const NvmlLibrary& nvml_;
  Device device_;
  const RoundPlan& round_;
  Readings& readings_;
  const Readings before_;
};

}  // namespace

void ReadUse(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Readings& readings) {
  ReadMemory(nvml, device, round, readings);
  if (!round.Due(kUtilization)) return;
  const auto rates = nvml.DeviceGetUtilizationRates.Get(device);
  readings[kUtilization] = Scaled(rates, &Utilization::gpu, kPercent);
  readings[kMemoryBusy] = Scaled(rates, &Utilization::memory, kPercent);
}

void ReadSensors(const NvmlLibrary& nvml, Device device, const RoundPlan& round,
                 Readings& readings) {
  Sensors(nvml, device, round, readings).ReadAll();
}

void ReadMemory(const NvmlLibrary& nvml, Device device, const RoundPlan& round,
                Readings& readings) {
  if (!round.Due(kMemoryUsed)) return;
  MemoryV2 split{};
  split.version = VersionWord<MemoryV2>(2);
  const Return status = nvml.DeviceGetMemoryInfo_v2(device, &split);
  NvmlResult<MemoryV2> memory =
      status == Return::kSuccess ? NvmlResult<MemoryV2>(split) : std::unexpected(status);
  if (Unsupported(memory)) {
    const auto whole = nvml.DeviceGetMemoryInfo.Get(device);
    memory = whole
                 ? NvmlResult<MemoryV2>({0, whole->total, kNotAvailable, whole->free, whole->used})
                 : std::unexpected(whole.error());
  }
  if (memory && memory->total == 0) memory = std::unexpected(Return::kNotSupported);
  readings[kMemoryUsed] = Scaled(memory, &MemoryV2::used);
  readings[kMemoryReserved] = Scaled(memory, &MemoryV2::reserved);
  readings[kMemoryFree] = Scaled(memory, &MemoryV2::free);
  readings[kMemoryTotal] = Scaled(memory, &MemoryV2::total);
}

void ReadBar1(const NvmlLibrary& nvml, Device device, Readings& readings) {
  const auto window = nvml.DeviceGetBAR1MemoryInfo.Get(device);
  readings[kBar1Used] = Scaled(window, &Bar1Memory::used);
  readings[kBar1Total] = Scaled(window, &Bar1Memory::total);
}

Reading MemoryUsed(const NvmlLibrary& nvml, Device device, const RoundPlan& round) {
  Readings readings;
  ReadMemory(nvml, device, round, readings);
  return readings[kMemoryUsed];
}

FieldValue RequestFor(Field field, unsigned scope) {
  FieldValue request{};
  request.field = field;
  request.scope = scope;
  return request;
}

void ReadFields(const NvmlLibrary& nvml, Device device, std::span<FieldValue> fields) {
  if (fields.empty()) return;
  for (FieldValue& field : fields) {
    field.field = nvml.field_numbering.ToDriver(field.field);
    field.status = Return::kNotSupported;
  }
  const Return status =
      nvml.DeviceGetFieldValues(device, static_cast<int>(fields.size()), fields.data());
  for (FieldValue& field : fields) {
    field.field = nvml.field_numbering.FromDriver(field.field);
    if (status != Return::kSuccess) field.status = status;
  }
}

Reading ValueOf(const FieldValue& field, UnitScale unit) {
  if (field.status != Return::kSuccess) return AbsentFor(field.status);
  const auto checked = [&](auto number) {
    const auto value = static_cast<double>(number);
    return std::isfinite(value) && value >= 0 ? Reading(value * unit.times / unit.per)
                                              : Absent(Missing::kNotSupported);
  };
  switch (field.type) {
    case ValueType::kDouble:
      return checked(field.value.real);
    case ValueType::kUnsignedInt:
      return Scaled(NvmlResult<unsigned>(field.value.u32), unit);
    case ValueType::kUnsignedLong:
    case ValueType::kUnsignedLongLong:
      return Scaled(NvmlResult<Uint64>(field.value.u64), unit);
    case ValueType::kSignedLongLong:
      return checked(field.value.i64);
    case ValueType::kSignedInt:
      return checked(field.value.i32);
    case ValueType::kUnsignedShort:
      return checked(field.value.u16);
  }
  return Absent(Missing::kError);
}

}  // namespace gpuward::probe::nvidia
