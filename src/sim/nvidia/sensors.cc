// The stand-in's readings, with the quirks that real drivers are known to have.

#include <chrono>
#include <optional>
#include <utility>

#include "nvml/field_numbers.h"
#include "sim/nvidia/entry.h"
#include "sim/nvidia/links.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

constexpr double kPercent = 0.01;
constexpr double kMilli = 1e-3;
constexpr double kMega = 1e6;

Return ReadMemory(const CallTarget& t, MemoryV2& memory) {
  const bool whole = t.mig_slot < 0;
  if (whole && t.MigIsOn() && !IsPrivileged()) return Return::kNoPermission;
  if (const Return status = t.ReturnValue("memory_total_bytes", &memory.total);
      status != Return::kSuccess)
    return status;
  memory.reserved = memory.used = 0;
  if (whole) {
    t.ReturnValue("memory_reserved_bytes", &memory.reserved);
    if (const Return status = t.ReturnValue("memory_used_bytes", &memory.used);
        status != Return::kSuccess)
      return status;
  } else {
    memory.total = t.gpu.mig[t.mig_slot].memory;
  }
  for (const SimProcess& process : std::span(t.gpu.processes).first(t.gpu.process_slots_used)) {
    const bool shares_instance =
        !whole && process.mig_slot >= 0 &&
        t.gpu.mig[process.mig_slot].gpu_instance == t.gpu.mig[t.mig_slot].gpu_instance;
    const bool counts = whole ? !t.gpu.memory_used_is_set : shares_instance;
    if (counts && process.RunsAt(t.now) && process.memory != kNotAvailable)
      memory.used += process.memory;
  }
  memory.reserved = std::min(memory.reserved, memory.total);
  memory.used = std::min(memory.used, memory.total - memory.reserved);
  memory.free = memory.total - memory.reserved - memory.used;
  return Return::kSuccess;
}

Return Codec(NvmlCall call, Device device, ValueKey key, unsigned* percent, unsigned* period) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    *period = 167'000;
    return t.MigIsOn() ? Return::kNotSupported : t.ReturnValue(key, percent, kPercent);
  });
}

Return ThrottleMask(NvmlCall call, Device device, Uint64* mask) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    const Return status = t.ReturnValue("throttle_mask", mask);
    if (status == Return::kSuccess && t.gpu.LoadAt(t.now) == 0) *mask |= kClocksIdle;
    return status;
  });
}

std::optional<ValueKey> KeyOf(Field field) {
  switch (field) {
    case Field::kRetiredSingleBit:
      return ValueKey("retired_corrected_pages");
    case Field::kRetiredDoubleBit:
      return ValueKey("retired_uncorrected_pages");
    case Field::kRetiredPending:
      return ValueKey("page_retirement_pending");
    case Field::kLinkCrcFlitErrors:
      return ValueKey("link_crc_flit_errors");
    case Field::kLinkCrcDataErrors:
      return ValueKey("link_crc_data_errors");
    case Field::kLinkReplayErrors:
      return ValueKey("link_replay_errors");
    case Field::kLinkRecoveryErrors:
      return ValueKey("link_recovery_errors");
    case Field::kMemoryTemperature:
      return ValueKey("memory_temperature_celsius");
    case Field::kLinkTxKibibytes:
      return ValueKey("link_tx_bytes_per_second");
    case Field::kLinkRxKibibytes:
      return ValueKey("link_rx_bytes_per_second");
    case Field::kRemappedCorrectable:
      return ValueKey("remapped_corrected_rows");
    case Field::kRemappedUncorrectable:
      return ValueKey("remapped_uncorrected_rows");
    case Field::kRemappedPending:
      return ValueKey("row_remap_pending");
    case Field::kRemappedFailure:
      return ValueKey("row_remap_failed");
    case Field::kPcieReplayRollovers:
      return ValueKey("pcie_replay_rollovers");
    case Field::kRecoveryAction:
      return ValueKey("recovery_action_code");
    default:
      break;
  }
  return std::nullopt;
}

/// Whether the field holds one of the counters that nvmlDeviceGetViolationStatus reads.
bool IsThrottledTime(Field field) {
  return (field >= Field::kThermalTime && field <= Field::kPowerBrakeTime) ||
         (field >= Field::kPowerTime && field <= Field::kReliabilityTime);
}

/// A field whose value needs only a change of unit.
struct ScaledField {
  Field field;
  unsigned scope;
  ValueKey key;
  ValueType type = ValueType::kUnsignedInt;
  double per = 1;
};

constexpr auto kScaledFields = [] {
  using enum Field;
  using enum ValueType;
  return std::to_array<ScaledField>({
      {kInstantPower, 0, "instant_power_watts", kUnsignedInt, kMilli},
      {kInstantPower, 0, "power_watts", kUnsignedInt, kMilli},
      {kAveragePower, kMemoryPowerScope, "memory_power_watts", kUnsignedInt, kMilli},
      {kAveragePower, kModulePowerScope, "module_power_watts", kUnsignedInt, kMilli},
      {kInstantPower, kModulePowerScope, "instant_module_power_watts", kUnsignedInt, kMilli},
      {kPowerLimit, kModulePowerScope, "module_power_limit_watts", kUnsignedInt, kMilli},
      {kRequestedPowerLimit, kModulePowerScope, "module_configured_power_limit_watts", kUnsignedInt,
       kMilli},
      {kDefaultPowerLimit, kModulePowerScope, "module_default_power_limit_watts", kUnsignedInt,
       kMilli},
      {kMinPowerLimit, kModulePowerScope, "module_min_power_limit_watts", kUnsignedInt, kMilli},
      {kMaxPowerLimit, kModulePowerScope, "module_max_power_limit_watts", kUnsignedInt, kMilli},
      {kThermalTime, 0, "throttled_software_thermal_seconds", kUnsignedLongLong, 1e-9},
      {kHardwareThermalTime, 0, "throttled_hardware_thermal_seconds", kUnsignedLongLong, 1e-9},
      {kPowerBrakeTime, 0, "throttled_power_brake_seconds", kUnsignedLongLong, 1e-9},
      {kShutdownMargin, 0, "shutdown_margin_celsius", kSignedInt},
      {kSlowdownMargin, 0, "slowdown_margin_celsius", kSignedInt},
      {kMaxOperatingMargin, 0, "max_operating_margin_celsius", kSignedInt},
      {kMaxMemoryMargin, 0, "max_memory_margin_celsius", kSignedInt},
      {kOutboundAtomics, 0, "pcie_outbound_atomics_mask"},
      {kInboundAtomics, 0, "pcie_inbound_atomics_mask"},
      {kPowerSmoothing, 0, "power_smoothing_enabled"},
      {kPeakPowerMultiplier, 0, "peak_power_multiplier_ratio", kUnsignedInt, kPercent},
  });
}();

/// Answers from the first of the field's rows that the GPU has. Returns nothing if it has no row.
std::optional<Return> ReadScaledField(const CallTarget& t, FieldValue& field) {
  std::optional<Return> status;
  for (const ScaledField& row : kScaledFields) {
    if (row.field != field.field || row.scope != field.scope) continue;
    field.type = row.type;
    status = row.type == ValueType::kUnsignedLongLong
                 ? t.ReturnValue(row.key, &field.value.u64, row.per)
                 : t.ReturnValue(row.key, &field.value.i32, row.per);
    if (status != Return::kNotSupported) break;
  }
  return status;
}

Return ReadField(const CallTarget& t, FieldValue& field) {
  // A batch does not make a costly counter cheap.
  if (IsThrottledTime(field.field))
    Charge(t.state, static_cast<std::size_t>(NvmlCall::kDeviceGetViolationStatus));
  const std::optional<ValueKey> key = KeyOf(field.field);
  const int branch = DriverBranch(t.state);
  if (branch < 460 && field.field > Field::kRemappedFailure) return Return::kInvalidArgument;
  if (const std::optional<Return> status = ReadScaledField(t, field)) return *status;
  if (!key) return ReadLinkField(t, field);
  field.type = ValueType::kUnsignedLongLong;
  if (field.field == Field::kLinkTxKibibytes || field.field == Field::kLinkRxKibibytes) {
    if (t.MigIsOn()) return Return::kNotSupported;
    if (field.scope != kAllLinks && field.scope >= t.gpu["active_links"].idle)
      return Return::kNotSupported;
    const double links = field.scope == kAllLinks ? 1 : std::max(t.gpu["active_links"].idle, 1.0);
    return CallTarget::Store(t.gpu[*key].status, t.gpu.Accumulated(*key, t.now) / 1024 / links,
                             &field.value.u64);
  }
  if (field.field < Field::kLinkCrcFlitErrors || field.field > Field::kLinkRecoveryErrors) {
    field.type = branch == 545 && field.field == Field::kMemoryTemperature
                     ? ValueType::kDouble
                     : ValueType::kUnsignedInt;
    return t.ReturnValue(*key, &field.value.u32);
  }
  if (t.MigIsOn()) return Return::kNotSupported;
  if (IsDeadTotal(t, field.field))
    return CallTarget::Store(t.gpu[*key].status, 0, &field.value.u64);
  return t.ReturnValue(*key, &field.value.u64);
}

}  // namespace

Return nvmlDeviceGetComputeMode(Device device, ComputeMode* mode) {
  return ReturnValue(NvmlCall::kDeviceGetComputeMode, device, "compute_mode", mode);
}

Return nvmlDeviceGetDisplayActive(Device device, Enabled* active) {
  return ReturnValue(NvmlCall::kDeviceGetDisplayActive, device, "display_active", active);
}

Return nvmlDeviceGetBAR1MemoryInfo(Device device, Bar1Memory* window) {
  return OnDevice(NvmlCall::kDeviceGetBAR1MemoryInfo, device, [&](const CallTarget& t) {
    // An instance's share of BAR1 equals its share of the memory.
    const double parts = t.mig_slot < 0 ? 1
                                        : t.gpu["memory_total_bytes"].idle /
                                              static_cast<double>(t.gpu.mig[t.mig_slot].memory);
    *window = {};
    t.ReturnValue("bar1_used_bytes", &window->used, parts);
    const Return status = t.ReturnValue("bar1_total_bytes", &window->total, parts);
    window->free = window->total - std::min(window->used, window->total);
    return status;
  });
}

Return nvmlDeviceGetPersistenceMode(Device device, Enabled* mode) {
  return ReturnValue(NvmlCall::kDeviceGetPersistenceMode, device, "persistence_enabled", mode);
}

Return nvmlDeviceGetGridLicensableFeatures_v4(Device device, LicensableFeatures* licence) {
  return OnGpu(NvmlCall::kDeviceGetGridLicensableFeatures_v4, device, [&](const CallTarget& t) {
    *licence = {};
    const Return status = t.ReturnValue("vgpu_licensed", &licence->features[0].licensed);
    if (status == Return::kSuccess)
      licence->count = licence->features[0].enabled = licence->supported = 1;
    return status == Return::kNotSupported ? Return::kSuccess : status;
  });
}

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  return OnGpu(NvmlCall::kDeviceGetFieldValues, device, [&](const CallTarget& t) {
    const FieldNumbering numbering(t.state.driver_version.bytes.data());
    for (FieldValue& field : std::span(fields, std::max(count, 0))) {
      const Field asked = std::exchange(field.field, numbering.FromDriver(field.field));
      field.status = ReadField(t, field);
      field.field = asked;
    }
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetUtilizationRates(Device device, Utilization* rates) {
  return OnGpu(NvmlCall::kDeviceGetUtilizationRates, device, [&](const CallTarget& t) {
    if (t.MigIsOn()) return Return::kNotSupported;
    rates->memory = ~0U;
    t.ReturnValue("memory_busy_ratio", &rates->memory, kPercent);
    return t.ReturnValue("utilization_ratio", &rates->gpu, kPercent);
  });
}

Return nvmlDeviceGetSamples(Device device, SampleKind kind, Uint64 since, ValueType* type,
                            unsigned* count, TimedValue* samples) {
  return OnGpu(NvmlCall::kDeviceGetSamples, device, [&](const CallTarget& t) {
    if (kind != SampleKind::kUtilization || t.MigIsOn()) return Return::kNotSupported;
    if (const Return status = t.gpu["utilization_ratio"].status; status != Return::kSuccess)
      return status;
    *type = ValueType::kUnsignedInt;
    const unsigned room = std::exchange(*count, samples ? 0 : kUtilizationSamples);
    if (!samples) return Return::kSuccess;
    const std::chrono::duration<double> wall = std::chrono::system_clock::now().time_since_epoch();
    const double began = wall.count() - t.now;
    const auto newest = static_cast<std::int64_t>(t.now / kUtilizationSamplePeriod);
    // The oldest slot may already hold the sample that is being taken.
    for (std::int64_t number = std::max<std::int64_t>(newest - kUtilizationSamples + 2, 1);
         number <= newest; ++number) {
      const auto at = static_cast<Uint64>(
          (began + static_cast<double>(number) * kUtilizationSamplePeriod) * 1e6);
      if (at <= since || *count == room) continue;
      TimedValue& sample = samples[(*count)++] = {at, {}};
      CallTarget::Store(Return::kSuccess, t.gpu.UtilizationSample(number) / kPercent,
                        &sample.value.u32);
    }
    return *count > 0 ? Return::kSuccess : Return::kNotFound;
  });
}

Return nvmlDeviceGetEncoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return Codec(NvmlCall::kDeviceGetEncoderUtilization, device, "encoder_utilization_ratio", percent,
               period);
}

Return nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return Codec(NvmlCall::kDeviceGetDecoderUtilization, device, "decoder_utilization_ratio", percent,
               period);
}

Return nvmlDeviceGetJpgUtilization(Device device, unsigned* percent, unsigned* period) {
  return Codec(NvmlCall::kDeviceGetJpgUtilization, device, "jpeg_utilization_ratio", percent,
               period);
}

Return nvmlDeviceGetOfaUtilization(Device device, unsigned* percent, unsigned* period) {
  return Codec(NvmlCall::kDeviceGetOfaUtilization, device, "optical_flow_utilization_ratio",
               percent, period);
}

Return nvmlDeviceGetEncoderStats(Device device, unsigned* sessions, unsigned* frame_rate,
                                 unsigned* latency) {
  return OnGpu(NvmlCall::kDeviceGetEncoderStats, device, [&](const CallTarget& t) {
    *frame_rate = *latency = 0;
    t.ReturnValue("encoder_frames_per_second", frame_rate);
    t.ReturnValue("encoder_latency_seconds", latency, 1e-6);
    return t.ReturnValue("encoder_sessions", sessions);
  });
}

Return nvmlDeviceGetMemoryInfo(Device device, Memory* memory) {
  return OnDevice(NvmlCall::kDeviceGetMemoryInfo, device, [&](const CallTarget& t) {
    MemoryV2 split{};
    const Return status = ReadMemory(t, split);
    if (status == Return::kSuccess)
      *memory = {split.total, split.free, split.used + split.reserved};
    return status;
  });
}

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* memory) {
  return OnDevice(NvmlCall::kDeviceGetMemoryInfo_v2, device, [&](const CallTarget& t) {
    return memory->version == VersionWord<MemoryV2>(2) ? ReadMemory(t, *memory)
                                                       : Return::kArgumentVersionMismatch;
  });
}

Return nvmlDeviceGetTemperature(Device device, Sensor, unsigned* celsius) {
  return ReturnValue(NvmlCall::kDeviceGetTemperature, device, "temperature_celsius", celsius);
}

Return nvmlDeviceGetTemperatureV(Device device, Temperature* core) {
  if (core->version != VersionWord<Temperature>(1)) return Return::kArgumentVersionMismatch;
  return ReturnValue(NvmlCall::kDeviceGetTemperatureV, device, "temperature_celsius",
                     &core->temperature);
}

Return nvmlDeviceGetTemperatureThreshold(Device device, Threshold which, unsigned* celsius) {
  constexpr auto kKeys = std::to_array<ValueKey>(
      {"shutdown_temperature_celsius", "slowdown_temperature_celsius",
       "max_memory_temperature_celsius", "max_operating_temperature_celsius",
       "min_target_temperature_celsius", "target_temperature_celsius",
       "max_target_temperature_celsius"});
  if (which > Threshold::kMaxTarget) return Return::kNotSupported;
  return ReturnValue(NvmlCall::kDeviceGetTemperatureThreshold, device,
                     kKeys[static_cast<std::size_t>(which)], celsius);
}

Return nvmlDeviceGetMarginTemperature(Device device, MarginTemperature* answer) {
  if (answer->version != VersionWord<MarginTemperature>(1)) return Return::kArgumentVersionMismatch;
  return ReturnValue(NvmlCall::kDeviceGetMarginTemperature, device, "temperature_margin_celsius",
                     &answer->margin);
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* power) {
  return ReturnValue(NvmlCall::kDeviceGetPowerUsage, device, "power_watts", power, kMilli);
}

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* limit) {
  return ReturnValue(NvmlCall::kDeviceGetEnforcedPowerLimit, device, "power_limit_watts", limit,
                     kMilli);
}

Return nvmlDeviceGetPowerManagementLimit(Device device, unsigned* limit) {
  return ReturnValue(NvmlCall::kDeviceGetPowerManagementLimit, device, "power_limit_watts", limit,
                     kMilli);
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, Uint64* energy) {
  return OnGpu(NvmlCall::kDeviceGetTotalEnergyConsumption, device, [&](const CallTarget& t) {
    const sim::SimValue& start = t.gpu["energy_joules"];
    return CallTarget::Store(
        start.status, (start.idle + t.gpu.Accumulated("power_watts", t.now)) / kMilli, energy);
  });
}

Return nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* megahertz) {
  constexpr auto kKeys = std::to_array<ValueKey>(
      {"core_clock_hertz", "core_clock_hertz", "memory_clock_hertz", "video_clock_hertz"});
  if (clock > Clock::kVideo) return Return::kInvalidArgument;
  return ReturnValue(NvmlCall::kDeviceGetClockInfo, device, kKeys[static_cast<std::size_t>(clock)],
                     megahertz, kMega);
}

Return nvmlDeviceGetMaxClockInfo(Device device, Clock clock, unsigned* megahertz) {
  constexpr auto kKeys =
      std::to_array<ValueKey>({"max_core_clock_hertz", "max_core_clock_hertz",
                               "max_memory_clock_hertz", "max_video_clock_hertz"});
  if (clock > Clock::kVideo) return Return::kInvalidArgument;
  return ReturnValue(NvmlCall::kDeviceGetMaxClockInfo, device,
                     kKeys[static_cast<std::size_t>(clock)], megahertz, kMega);
}

Return nvmlDeviceGetPerformanceState(Device device, PerformanceState* state) {
  return ReturnValue(NvmlCall::kDeviceGetPerformanceState, device, "performance_state", state);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, Uint64* mask) {
  return ThrottleMask(NvmlCall::kDeviceGetCurrentClocksEventReasons, device, mask);
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Uint64* mask) {
  return ThrottleMask(NvmlCall::kDeviceGetCurrentClocksThrottleReasons, device, mask);
}

Return nvmlDeviceGetViolationStatus(Device device, Policy policy, ViolationTime* time) {
  return OnGpu(NvmlCall::kDeviceGetViolationStatus, device, [&](const CallTarget& t) {
    *time = {};
    if (policy == Policy::kThermal)
      return t.ReturnValue("throttled_thermal_seconds", &time->violation_time, 1e-9);
    if (policy == Policy::kPower)
      return t.ReturnValue("throttled_power_seconds", &time->violation_time, 1e-9);
    if (policy == Policy::kSyncBoost)
      t.ReturnValue("throttled_sync_boost_seconds", &time->violation_time, 1e-9);
    return t.gpu["throttled_power_seconds"].status;
  });
}

Return nvmlDeviceGetNumFans(Device device, unsigned* count) {
  return OnGpu(NvmlCall::kDeviceGetNumFans, device, [&](const CallTarget& t) {
    return CallTarget::Store(Return::kSuccess, t.gpu.fans, count);
  });
}

// The last fan is the fastest, and each earlier fan is one percentage point slower than the next.
Return nvmlDeviceGetFanSpeed_v2(Device device, unsigned fan, unsigned* percent) {
  return OnGpu(NvmlCall::kDeviceGetFanSpeed_v2, device, [&](const CallTarget& t) {
    if (fan >= t.gpu.fans) return Return::kInvalidArgument;
    const Return status = t.ReturnValue("fan_speed_ratio", percent, kPercent);
    if (status == Return::kSuccess) *percent -= std::min(*percent, t.gpu.fans - 1 - fan);
    return status;
  });
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* percent) {
  return ReturnValue(NvmlCall::kDeviceGetFanSpeed, device, "fan_speed_ratio", percent, kPercent);
}

Return nvmlDeviceGetEccMode(Device device, Enabled* current, Enabled* pending) {
  return OnGpu(NvmlCall::kDeviceGetEccMode, device, [&](const CallTarget& t) {
    t.ReturnValueOr("pending_ecc_enabled", t.gpu["ecc_enabled"].idle, pending);
    if (t.gpu.pending_ecc >= 0) *pending = static_cast<Enabled>(t.gpu.pending_ecc);
    return t.ReturnValue("ecc_enabled", current);
  });
}

Return nvmlDeviceGetTotalEccErrors(Device device, EccError error, EccCounter counter,
                                   Uint64* count) {
  constexpr auto kKeys = std::to_array<ValueKey>(
      {"ecc_corrected_volatile_errors", "ecc_corrected_aggregate_errors",
       "ecc_uncorrected_volatile_errors", "ecc_uncorrected_aggregate_errors"});
  if (error > EccError::kUncorrected || counter > EccCounter::kAggregate)
    return Return::kInvalidArgument;
  return OnGpu(NvmlCall::kDeviceGetTotalEccErrors, device, [&](const CallTarget& t) {
    const ValueKey key =
        kKeys[2 * static_cast<std::size_t>(error) + static_cast<std::size_t>(counter)];
    return t.gpu["ecc_enabled"].idle == 0 ? Return::kNotSupported : t.ReturnValue(key, count);
  });
}

Return nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected,
                                 unsigned* pending, unsigned* failed) {
  return OnGpu(NvmlCall::kDeviceGetRemappedRows, device, [&](const CallTarget& t) {
    if (t.MigIsOn()) return Return::kNotSupported;
    t.ReturnValue("remapped_corrected_rows", corrected);
    t.ReturnValue("remapped_uncorrected_rows", uncorrected);
    t.ReturnValue("row_remap_pending", pending);
    return t.ReturnValue("row_remap_failed", failed);
  });
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return ReturnValue(NvmlCall::kDeviceGetCurrPcieLinkGeneration, device, "pcie_generation",
                     generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return ReturnValue(NvmlCall::kDeviceGetMaxPcieLinkGeneration, device, "pcie_max_generation",
                     generation);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return ReturnValue(NvmlCall::kDeviceGetCurrPcieLinkWidth, device, "pcie_lanes", lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) {
  return ReturnValue(NvmlCall::kDeviceGetMaxPcieLinkWidth, device, "pcie_max_lanes", lanes);
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
  return ReturnValue(NvmlCall::kDeviceGetPcieReplayCounter, device, "pcie_replays", count);
}

Return nvmlDeviceGetPcieThroughput(Device device, PcieCounter counter, unsigned* kilobytes) {
  return ReturnValue(NvmlCall::kDeviceGetPcieThroughput, device,
                     counter == PcieCounter::kTx ? ValueKey("pcie_tx_bytes_per_second")
                                                 : ValueKey("pcie_rx_bytes_per_second"),
                     kilobytes, 1024);
}

}  // namespace gpuward::nvml
