// Implements the NVML functions that return readings, converted to NVML's units.

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;
using enum Metric;

namespace {

/// NVML's structs cannot mark one member as missing, so a missing reserved size is reported as 0.
Return ReadMemory(const gpuward_device& device, MemoryV2& memory) {
  Return status = WriteReading(ValueOf(device, kMemoryTotal), &memory.total);
  if (status == Return::kSuccess) status = WriteReading(ValueOf(device, kMemoryUsed), &memory.used);
  WriteReading(ValueOf(device, kMemoryReserved), &memory.reserved);
  memory.free = memory.total - std::min(memory.total, memory.used + memory.reserved);
  return status;
}

Return GetCodecUtilization(Device device, Metric metric, unsigned* percent, unsigned* period) {
  const Return status = GetNumber(device, metric, percent, kPercent);
  return status == Return::kSuccess ? WriteOutput(period, 0) : status;
}

}  // namespace

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* out) {
  if (const Return status = CheckVersion(out, 2); status != Return::kSuccess) return status;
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

Return nvmlDeviceGetJpgUtilization(Device device, unsigned* percent, unsigned* period) {
  return GetCodecUtilization(device, kJpegUtilization, percent, period);
}

Return nvmlDeviceGetOfaUtilization(Device device, unsigned* percent, unsigned* period) {
  return GetCodecUtilization(device, kOpticalFlowUtilization, percent, period);
}

Return nvmlDeviceGetEncoderStats(Device device, unsigned* sessions, unsigned* frame_rate,
                                 unsigned* latency) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(kEncoderSessions, sessions)
        .Require(kEncoderFrameRate, frame_rate)
        .Require(kEncoderLatency, latency, kMicro)
        .Status();
  });
}

Return nvmlDeviceGetFBCStats(Device device, CaptureStats* out) {
  if (!out) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(Property::kCaptureSessions, &out->sessions)
        .Require(Property::kCaptureFrameRate, &out->frames_per_second)
        .Require(Property::kCaptureLatency, &out->latency_microseconds, kMicro)
        .Status();
  });
}

Return nvmlDeviceGetTemperature(Device device, Sensor sensor, unsigned* celsius) {
  return GetSelectedNumber(device, sensor, {kTemperature}, celsius);
}

Return nvmlDeviceGetTemperatureV(Device device, Temperature* reading) {
  if (const Return status = CheckVersion(reading); status != Return::kSuccess) return status;
  return GetSelectedNumber(device, reading->sensor, {kTemperature}, &reading->temperature);
}

Return nvmlDeviceGetTemperatureThreshold(Device device, Threshold threshold, unsigned* celsius) {
  return GetSelectedNumber(
      device, threshold,
      {kShutdownTemperature, kSlowdownTemperature, Property::kMaxMemoryTemperature,
       Property::kMaxOperatingTemperature, Property::kMinTargetTemperature,
       Property::kTargetTemperature, Property::kMaxTargetTemperature},
      celsius);
}

Return nvmlDeviceGetMarginTemperature(Device device, MarginTemperature* out) {
  return GetVersionedNumber(device, kTemperatureMargin, out, &MarginTemperature::margin);
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* power) {
  return GetNumber(device, kPower, power, kMilli);
}

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* limit) {
  return GetNumber(device, kPowerLimit, limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimit(Device device, unsigned* limit) {
  return WithDevice(device, [&](const gpuward_device& d) {  // Other vendors have only one limit.
    return WriteReading(ValueOf(d, IsNvidia(d) ? kConfiguredPowerLimit : kPowerLimit), limit,
                        kMilli);
  });
}

Return nvmlDeviceGetPowerManagementDefaultLimit(Device device, unsigned* limit) {
  return GetNumber(device, kDefaultPowerLimit, limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimitConstraints(Device device, unsigned* min, unsigned* max) {
  return GetNumbers(device, kMinPowerLimit, min, kMaxPowerLimit, max, kMilli);
}

// A GPU manages its power if it has a power limit.
Return nvmlDeviceGetPowerManagementMode(Device device, Enabled* mode) {
  unsigned limit = 0;
  const Return status = GetNumber(device, kPowerLimit, &limit);
  return status == Return::kSuccess ? WriteOutput(mode, Enabled::kYes) : status;
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, Uint64* energy) {
  return GetNumber(device, kEnergy, energy, kMilli);
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* percent) {
  return GetNumber(device, kFanSpeed, percent, kPercent);
}

// The agent reports one fan speed for each GPU, which is the speed of its fastest fan.
Return nvmlDeviceGetNumFans(Device device, unsigned* count) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return WriteOutput(count, ValueOf(d, kFanSpeed).status == GPUWARD_NOT_SUPPORTED ? 0 : 1);
  });
}

Return nvmlDeviceGetFanSpeed_v2(Device device, unsigned fan, unsigned* percent) {
  return GetSelectedNumber(device, fan, {kFanSpeed}, percent, kPercent);
}

Return nvmlDeviceGetFanSpeedRPM(Device device, FanRate* rate) {
  if (const Return status = CheckVersion(rate); status != Return::kSuccess) return status;
  return GetSelectedNumber(device, rate->fan, {kFanRpm}, &rate->rpm);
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
  return GetNumber(device, kPersistenceEnabled, mode);
}

Return nvmlDeviceGetDisplayActive(Device device, Enabled* active) {
  return GetNumber(device, kDisplayActive, active);
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return GetNumber(device, kPcieGeneration, generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return GetNumber(device, kPcieMaxGeneration, generation);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return GetNumber(device, kPcieLanes, lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) {
  return GetNumber(device, kPcieMaxLanes, lanes);
}

// NVML numbers the speeds as PCIe numbers its generations.
Return nvmlDeviceGetPcieLinkMaxSpeed(Device device, unsigned* speed) {
  return GetNumber(device, kPcieMaxGeneration, speed);
}

Return nvmlDeviceGetPcieSpeed(Device device, unsigned* megabits) {
  constexpr std::array kByGeneration{2500U, 5000U, 8000U, 16000U, 32000U, 64000U};
  unsigned generation = 0;
  const Return status = GetNumber(device, kPcieGeneration, &generation);
  if (status != Return::kSuccess) return status;
  return generation - 1 < kByGeneration.size()
             ? WriteOutput(megabits, kByGeneration[generation - 1])
             : Return::kNotSupported;
}

Return nvmlDeviceGetBusType(Device device, unsigned* type) {
  unsigned generation = 0;
  const Return status = GetNumber(device, kPcieMaxGeneration, &generation);
  return status == Return::kSuccess ? WriteOutput(type, kPcieBus) : status;
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
  return GetNumber(device, kPcieReplays, count);
}

Return nvmlDeviceGetPcieThroughput(Device device, PcieCounter counter, unsigned* kibibytes) {
  return GetSelectedNumber(device, counter, {kPcieTx, kPcieRx}, kibibytes, kKibi);
}

// The agent keeps no buffer of samples, so there is at most one new sample: the latest reading.
Return nvmlDeviceGetSamples(Device device, SampleKind kind, Uint64 last_seen, ValueType* type,
                            unsigned* count, TimedValue* samples) {
  static constexpr auto kByKind = std::to_array<std::pair<Metric, double>>({
      {kPower, kMilli},
      {kUtilization, kPercent},
      {kMemoryBusy, kPercent},
      {kEncoderUtilization, kPercent},
      {kDecoderUtilization, kPercent},
      {kCoreClock, kMega},
      {kMemoryClock, kMega},
      {kModulePower, kMilli},
      {kJpegUtilization, kPercent},
      {kOpticalFlowUtilization, kPercent},
  });
  if (!type || !count || (samples != nullptr && *count == 0)) return Return::kInvalidArgument;
  if (std::to_underlying(kind) >= kByKind.size()) return Return::kNotSupported;
  return WithDevice(device, [&](const gpuward_device& d) {
    const auto [metric, scale] = kByKind[std::to_underlying(kind)];
    TimedValue sample{ReadTimeOf(d), {}};
    const Return status = WriteReading(ValueOf(d, metric), &sample.value.u32, scale);
    if (status != Return::kSuccess) return status;
    if (sample.timestamp <= last_seen) return Return::kNotFound;
    *type = ValueType::kUnsignedInt;
    *count = 1;
    if (samples) *samples = sample;
    return Return::kSuccess;
  });
}

}  // namespace gpuward::nvml
