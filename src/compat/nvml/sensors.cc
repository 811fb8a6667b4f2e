// Readings, in NVML's units.

#include <ctime>

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;
using enum Metric;

namespace {

constexpr double kPercent = 100;
constexpr double kMilli = 1e3;
constexpr double kMega = 1e-6;

struct FieldMetric {
  Field field;
  Metric metric;
  double scale = 1;
};

constexpr auto kFields = std::to_array<FieldMetric>({
    {Field::kMemoryTemperature, kMemoryTemperature},
    {Field::kInstantPower, kInstantPower, kMilli},
    {Field::kRetiredSingleBit, kRetiredCorrectedPages},
    {Field::kRetiredDoubleBit, kRetiredUncorrectedPages},
    {Field::kRetiredPending, kPageRetirementPending},
});

/// NVML's structs have no way to leave one member out, so a lesser one that is missing stays 0.
Return ReadMemory(const gpuward_device& device, MemoryV2& memory) {
  Return status = Store(ValueOf(device, kMemoryTotal), &memory.total);
  if (status == Return::kSuccess) status = Store(ValueOf(device, kMemoryUsed), &memory.used);
  Store(ValueOf(device, kMemoryReserved), &memory.reserved);
  memory.free = memory.total - std::min(memory.total, memory.used + memory.reserved);
  return status;
}

/// For a function that picks one of a few metrics by a number.
template <typename Choice, typename Number, std::size_t kCount>
Return GiveOneOf(Device device, Choice choice, const std::array<Metric, kCount>& metrics,
                 Number* out, double scale = 1) {
  const auto position = static_cast<std::size_t>(choice);
  return position < kCount ? Give(device, metrics[position], out, scale) : Return::kNotSupported;
}

Return GiveCodec(Device device, Metric metric, unsigned* percent, unsigned* period) {
  const Return status = Give(device, metric, percent, kPercent);
  return status == Return::kSuccess ? Put(period, 0) : status;
}

}  // namespace

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  if (!out) return Return::kInvalidArgument;
  if (out->version != VersionWord<MemoryV2>(2)) return Return::kArgumentVersionMismatch;
  return OnDevice(device, [&](const gpuward_device& d) {
    MemoryV2 memory{out->version, 0, 0, 0, 0};
    const Return status = ReadMemory(d, memory);
    return status == Return::kSuccess ? Put(out, memory) : status;
  });
}

Return nvmlDeviceGetMemoryInfo(Device device, Memory* out) {
  MemoryV2 memory{VersionWord<MemoryV2>(2), 0, 0, 0, 0};
  const Return status = nvmlDeviceGetMemoryInfo_v2(device, &memory);
  return status == Return::kSuccess
             ? Put(out, {memory.total, memory.free, memory.used + memory.reserved})
             : status;
}

Return nvmlDeviceGetBAR1MemoryInfo(Device device, Bar1Memory* out) {
  return OnDevice(device, [&](const gpuward_device& d) {
    Bar1Memory window{};
    Store(ValueOf(d, kBar1Used), &window.used);
    const Return status = Store(ValueOf(d, kBar1Total), &window.total);
    window.free = window.total - std::min(window.total, window.used);
    return status == Return::kSuccess ? Put(out, window) : status;
  });
}

Return nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  return OnDevice(device, [&](const gpuward_device& d) {
    Utilization rates{};
    Store(ValueOf(d, kMemoryBusy), &rates.memory, kPercent);
    const Return status = Store(ValueOf(d, kUtilization), &rates.gpu, kPercent);
    return status == Return::kSuccess ? Put(out, rates) : status;
  });
}

Return nvmlDeviceGetEncoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return GiveCodec(device, kEncoderUtilization, percent, period);
}

Return nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return GiveCodec(device, kDecoderUtilization, percent, period);
}

Return nvmlDeviceGetTemperature(Device device, Sensor sensor, unsigned* celsius) {
  return GiveOneOf(device, sensor, std::array{kTemperature}, celsius);
}

Return nvmlDeviceGetTemperatureV(Device device, Temperature* reading) {
  if (!reading) return Return::kInvalidArgument;
  return GiveOneOf(device, reading->sensor, std::array{kTemperature}, &reading->temperature);
}

Return nvmlDeviceGetTemperatureThreshold(Device device, Threshold threshold, unsigned* celsius) {
  return GiveOneOf(device, threshold, std::array{kShutdownTemperature, kSlowdownTemperature},
                   celsius);
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* power) {
  return Give(device, kPower, power, kMilli);
}

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* limit) {
  return Give(device, kPowerLimit, limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimit(Device device, unsigned* limit) {
  return OnDevice(device, [&](const gpuward_device& d) {  // The other vendors have one limit.
    return Store(ValueOf(d, IsNvidia(d) ? kConfiguredPowerLimit : kPowerLimit), limit, kMilli);
  });
}

Return nvmlDeviceGetPowerManagementDefaultLimit(Device device, unsigned* limit) {
  return Give(device, kDefaultPowerLimit, limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimitConstraints(Device device, unsigned* least,
                                                    unsigned* most) {
  const Return status = Give(device, kMinPowerLimit, least, kMilli);
  return status == Return::kSuccess ? Give(device, kMaxPowerLimit, most, kMilli) : status;
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, Uint64* energy) {
  return Give(device, kEnergy, energy, kMilli);
}

Return nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* rate) {
  return GiveOneOf(device, clock, std::array{kCoreClock, kCoreClock, kMemoryClock, kVideoClock},
                   rate, kMega);
}

Return nvmlDeviceGetMaxClockInfo(Device device, Clock clock, unsigned* rate) {
  return GiveOneOf(device, clock, std::array{kMaxCoreClock, kMaxCoreClock, kMaxMemoryClock}, rate,
                   kMega);
}

Return nvmlDeviceGetPerformanceState(Device device, PerformanceState* state) {
  return Give(device, kPerformanceState, state);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, Uint64* mask) {
  return OnDevice(device, [&](const gpuward_device& d) { return Store(ClockEventsOf(d), mask); });
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Uint64* mask) {
  return nvmlDeviceGetCurrentClocksEventReasons(device, mask);
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* percent) {
  return Give(device, kFanSpeed, percent, kPercent);
}

// The agent keeps one speed for a GPU: that of its fastest fan.
Return nvmlDeviceGetNumFans(Device device, unsigned* count) {
  return OnDevice(device, [&](const gpuward_device& d) {
    return Put(count, ValueOf(d, kFanSpeed).status == GPUWARD_NOT_SUPPORTED ? 0 : 1);
  });
}

Return nvmlDeviceGetFanSpeed_v2(Device device, unsigned fan, unsigned* percent) {
  return GiveOneOf(device, fan, std::array{kFanSpeed}, percent, kPercent);
}

Return nvmlDeviceGetComputeMode(Device device, ComputeMode* mode) {
  static constexpr std::array<std::string_view, 4> kByNumber{"default", "exclusive_thread",
                                                             "prohibited", "exclusive_process"};
  return OnDevice(device, [&](const gpuward_device& d) {
    const auto* found = std::ranges::find(kByNumber, d.compute_mode);
    if (found == kByNumber.end()) return Return::kNotSupported;
    return Put(mode, static_cast<ComputeMode>(found - kByNumber.begin()));
  });
}

Return nvmlDeviceGetPersistenceMode(Device device, Enabled* mode) {
  return Give(device, kPersistenceEnabled, mode);
}

Return nvmlDeviceGetDisplayActive(Device device, Enabled* active) {
  return Give(device, kDisplayActive, active);
}

Return nvmlDeviceGetEccMode(Device device, Enabled* current, Enabled* pending) {
  Give(device, kEccEnabled, pending);
  return Give(device, kEccEnabled, current);
}

Return nvmlDeviceGetTotalEccErrors(Device device, EccError error, EccCounter counter,
                                   Uint64* count) {
  if (error > EccError::kUncorrected) return Return::kInvalidArgument;
  return GiveOneOf(device, counter,
                   error == EccError::kCorrected
                       ? std::array{kEccCorrectedVolatile, kEccCorrectedAggregate}
                       : std::array{kEccUncorrectedVolatile, kEccUncorrectedAggregate},
                   count);
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return Give(device, kPcieGeneration, generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return Give(device, kPcieMaxGeneration, generation);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return Give(device, kPcieLanes, lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) {
  return Give(device, kPcieMaxLanes, lanes);
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
  return Give(device, kPcieReplays, count);
}

Return nvmlDeviceGetPcieThroughput(Device device, PcieCounter counter, unsigned* kibibytes) {
  return GiveOneOf(device, counter, std::array{kPcieTx, kPcieRx}, kibibytes, 1.0 / 1024);
}

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  if (!fields || count < 0) return Return::kInvalidArgument;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return OnDevice(device, [&](const gpuward_device& d) {
    for (FieldValue& field : std::span(fields, count)) {
      field = {field.field, field.scope, 0, 0, ValueType::kUnsignedInt, Return::kNotSupported, {}};
      const auto* known = std::ranges::find(kFields, field.field, &FieldMetric::field);
      if (known == kFields.end()) continue;
      const gpuward_reading reading = ValueOf(d, known->metric);
      field.status = Store(reading, &field.value.u32, known->scale);
      if (field.status != Return::kSuccess) continue;
      field.timestamp = now.tv_sec * 1'000'000 + now.tv_nsec / 1000 -
                        static_cast<long long>(reading.age_seconds * 1e6);
    }
    return Return::kSuccess;
  });
}

}  // namespace gpuward::nvml
