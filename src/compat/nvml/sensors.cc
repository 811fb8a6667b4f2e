// Implements the NVML functions that return readings, converted to NVML's units.

#include <ctime>

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;
using enum Metric;

namespace {

constexpr double kPercent = 100;
constexpr double kMilli = 1e3;
constexpr double kMega = 1e-6;

struct FieldMapping {
  Field field;
  Metric metric;
  double scale = 1;
};

constexpr auto kFields = std::to_array<FieldMapping>({
    {Field::kMemoryTemperature, kMemoryTemperature},
    {Field::kInstantPower, kInstantPower, kMilli},
    {Field::kRetiredSingleBit, kRetiredCorrectedPages},
    {Field::kRetiredDoubleBit, kRetiredUncorrectedPages},
    {Field::kRetiredPending, kPageRetirementPending},
});

/// NVML's structs cannot mark one member as missing, so a missing reserved size is reported as 0.
Return ReadMemory(const gpuward_device& device, MemoryV2& memory) {
  Return status = WriteReading(ValueOf(device, kMemoryTotal), &memory.total);
  if (status == Return::kSuccess) status = WriteReading(ValueOf(device, kMemoryUsed), &memory.used);
  WriteReading(ValueOf(device, kMemoryReserved), &memory.reserved);
  memory.free = memory.total - std::min(memory.total, memory.used + memory.reserved);
  return status;
}

/// Implements an NVML function whose argument `choice` selects one of `metrics`.
template <typename Choice, typename Number, std::size_t kCount>
Return GetSelectedMetric(Device device, Choice choice, const std::array<Metric, kCount>& metrics,
                         Number* out, double scale = 1) {
  const auto position = static_cast<std::size_t>(choice);
  return position < kCount ? GetMetric(device, metrics[position], out, scale)
                           : Return::kNotSupported;
}

Return GetCodecUtilization(Device device, Metric metric, unsigned* percent, unsigned* period) {
  const Return status = GetMetric(device, metric, percent, kPercent);
  return status == Return::kSuccess ? WriteOutput(period, 0) : status;
}

}  // namespace

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  if (!out) return Return::kInvalidArgument;
  if (out->version != VersionWord<MemoryV2>(2)) return Return::kArgumentVersionMismatch;
  return WithDevice(device, [&](const gpuward_device& d) {
    MemoryV2 memory{out->version, 0, 0, 0, 0};
    const Return status = ReadMemory(d, memory);
    return status == Return::kSuccess ? WriteOutput(out, memory) : status;
  });
}

Return nvmlDeviceGetMemoryInfo(Device device, Memory* out) {
  MemoryV2 memory{VersionWord<MemoryV2>(2), 0, 0, 0, 0};
  const Return status = nvmlDeviceGetMemoryInfo_v2(device, &memory);
  return status == Return::kSuccess
             ? WriteOutput(out, {memory.total, memory.free, memory.used + memory.reserved})
             : status;
}

Return nvmlDeviceGetBAR1MemoryInfo(Device device, Bar1Memory* out) {
  return WithDevice(device, [&](const gpuward_device& d) {
    Bar1Memory window{};
    WriteReading(ValueOf(d, kBar1Used), &window.used);
    const Return status = WriteReading(ValueOf(d, kBar1Total), &window.total);
    window.free = window.total - std::min(window.total, window.used);
    return status == Return::kSuccess ? WriteOutput(out, window) : status;
  });
}

Return nvmlDeviceGetUtilizationRates(Device device, Utilization* out) {
  return WithDevice(device, [&](const gpuward_device& d) {
    Utilization rates{};
    WriteReading(ValueOf(d, kMemoryBusy), &rates.memory, kPercent);
    const Return status = WriteReading(ValueOf(d, kUtilization), &rates.gpu, kPercent);
    return status == Return::kSuccess ? WriteOutput(out, rates) : status;
  });
}

Return nvmlDeviceGetEncoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return GetCodecUtilization(device, kEncoderUtilization, percent, period);
}

Return nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return GetCodecUtilization(device, kDecoderUtilization, percent, period);
}

Return nvmlDeviceGetTemperature(Device device, Sensor sensor, unsigned* celsius) {
  return GetSelectedMetric(device, sensor, std::array{kTemperature}, celsius);
}

Return nvmlDeviceGetTemperatureV(Device device, Temperature* reading) {
  if (!reading) return Return::kInvalidArgument;
  return GetSelectedMetric(device, reading->sensor, std::array{kTemperature},
                           &reading->temperature);
}

Return nvmlDeviceGetTemperatureThreshold(Device device, Threshold threshold, unsigned* celsius) {
  return GetSelectedMetric(device, threshold,
                           std::array{kShutdownTemperature, kSlowdownTemperature}, celsius);
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* power) {
  return GetMetric(device, kPower, power, kMilli);
}

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* limit) {
  return GetMetric(device, kPowerLimit, limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimit(Device device, unsigned* limit) {
  return WithDevice(device, [&](const gpuward_device& d) {  // Other vendors have only one limit.
    return WriteReading(ValueOf(d, IsNvidia(d) ? kConfiguredPowerLimit : kPowerLimit), limit,
                        kMilli);
  });
}

Return nvmlDeviceGetPowerManagementDefaultLimit(Device device, unsigned* limit) {
  return GetMetric(device, kDefaultPowerLimit, limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimitConstraints(Device device, unsigned* min, unsigned* max) {
  const Return status = GetMetric(device, kMinPowerLimit, min, kMilli);
  return status == Return::kSuccess ? GetMetric(device, kMaxPowerLimit, max, kMilli) : status;
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, Uint64* energy) {
  return GetMetric(device, kEnergy, energy, kMilli);
}

Return nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* rate) {
  return GetSelectedMetric(
      device, clock, std::array{kCoreClock, kCoreClock, kMemoryClock, kVideoClock}, rate, kMega);
}

Return nvmlDeviceGetMaxClockInfo(Device device, Clock clock, unsigned* rate) {
  return GetSelectedMetric(device, clock, std::array{kMaxCoreClock, kMaxCoreClock, kMaxMemoryClock},
                           rate, kMega);
}

Return nvmlDeviceGetPerformanceState(Device device, PerformanceState* state) {
  return GetMetric(device, kPerformanceState, state);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, Uint64* mask) {
  return WithDevice(device,
                    [&](const gpuward_device& d) { return WriteReading(ClockEventsOf(d), mask); });
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Uint64* mask) {
  return nvmlDeviceGetCurrentClocksEventReasons(device, mask);
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* percent) {
  return GetMetric(device, kFanSpeed, percent, kPercent);
}

// The agent reports one fan speed for each GPU, which is the speed of its fastest fan.
Return nvmlDeviceGetNumFans(Device device, unsigned* count) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return WriteOutput(count, ValueOf(d, kFanSpeed).status == GPUWARD_NOT_SUPPORTED ? 0 : 1);
  });
}

Return nvmlDeviceGetFanSpeed_v2(Device device, unsigned fan, unsigned* percent) {
  return GetSelectedMetric(device, fan, std::array{kFanSpeed}, percent, kPercent);
}

Return nvmlDeviceGetComputeMode(Device device, ComputeMode* mode) {
  static constexpr std::array<std::string_view, 4> kByNumber{"default", "exclusive_thread",
                                                             "prohibited", "exclusive_process"};
  return WithDevice(device, [&](const gpuward_device& d) {
    const auto* found = std::ranges::find(kByNumber, d.compute_mode);
    if (found == kByNumber.end()) return Return::kNotSupported;
    return WriteOutput(mode, static_cast<ComputeMode>(found - kByNumber.begin()));
  });
}

Return nvmlDeviceGetPersistenceMode(Device device, Enabled* mode) {
  return GetMetric(device, kPersistenceEnabled, mode);
}

Return nvmlDeviceGetDisplayActive(Device device, Enabled* active) {
  return GetMetric(device, kDisplayActive, active);
}

Return nvmlDeviceGetEccMode(Device device, Enabled* current, Enabled* pending) {
  GetMetric(device, kEccEnabled, pending);
  return GetMetric(device, kEccEnabled, current);
}

Return nvmlDeviceGetTotalEccErrors(Device device, EccError error, EccCounter counter,
                                   Uint64* count) {
  if (error > EccError::kUncorrected) return Return::kInvalidArgument;
  return GetSelectedMetric(device, counter,
                           error == EccError::kCorrected
                               ? std::array{kEccCorrectedVolatile, kEccCorrectedAggregate}
                               : std::array{kEccUncorrectedVolatile, kEccUncorrectedAggregate},
                           count);
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return GetMetric(device, kPcieGeneration, generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return GetMetric(device, kPcieMaxGeneration, generation);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return GetMetric(device, kPcieLanes, lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) {
  return GetMetric(device, kPcieMaxLanes, lanes);
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
  return GetMetric(device, kPcieReplays, count);
}

Return nvmlDeviceGetPcieThroughput(Device device, PcieCounter counter, unsigned* kibibytes) {
  return GetSelectedMetric(device, counter, std::array{kPcieTx, kPcieRx}, kibibytes, 1.0 / 1024);
}

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  if (!fields || count < 0) return Return::kInvalidArgument;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return WithDevice(device, [&](const gpuward_device& d) {
    for (FieldValue& field : std::span(fields, count)) {
      field = {field.field, field.scope, 0, 0, ValueType::kUnsignedInt, Return::kNotSupported, {}};
      const auto* known = std::ranges::find(kFields, field.field, &FieldMapping::field);
      if (known == kFields.end()) continue;
      const gpuward_reading reading = ValueOf(d, known->metric);
      field.status = WriteReading(reading, &field.value.u32, known->scale);
      if (field.status != Return::kSuccess) continue;
      field.timestamp = now.tv_sec * 1'000'000 + now.tv_nsec / 1000 -
                        static_cast<long long>(reading.age_seconds * 1e6);
    }
    return Return::kSuccess;
  });
}

}  // namespace gpuward::nvml
