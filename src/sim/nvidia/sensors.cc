// The stand-in's readings, with the quirks that real drivers are known to have.

#include <optional>

#include "sim/nvidia/entry.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

constexpr double kPercent = 0.01;
constexpr double kMilli = 1e-3;
constexpr double kMega = 1e6;

Return ReadMemory(const Target& t, MemoryV2& memory) {
  const bool whole = t.mig_slot < 0;
  if (whole && t.MigIsOn() && !IsPrivileged()) return Return::kNoPermission;
  if (const Return status = t.Give("memory_total_bytes", &memory.total); status != Return::kSuccess)
    return status;
  memory.reserved = memory.used = 0;
  if (whole) {
    t.Give("memory_reserved_bytes", &memory.reserved);
    if (const Return status = t.Give("memory_used_bytes", &memory.used); status != Return::kSuccess)
      return status;
  } else {
    memory.total = t.gpu.mig[t.mig_slot].memory;
  }
  for (const Process& process : std::span(t.gpu.processes).first(t.gpu.process_slots_used)) {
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

Return Codec(Call call, Device device, Key key, unsigned* percent, unsigned* period) {
  return OnGpu(call, device, [&](const Target& t) {
    *period = 167'000;
    return t.MigIsOn() ? Return::kNotSupported : t.Give(key, percent, kPercent);
  });
}

Return ThrottleMask(Call call, Device device, Uint64* mask) {
  return OnGpu(call, device, [&](const Target& t) {
    const Return status = t.Give("throttle_mask", mask);
    if (status == Return::kSuccess && t.gpu.LoadAt(t.now) == 0) *mask |= kClocksIdle;
    return status;
  });
}

std::optional<Key> KeyOf(Field field) {
  switch (field) {
    case Field::kRetiredSingleBit:
      return Key("retired_corrected_pages");
    case Field::kRetiredDoubleBit:
      return Key("retired_uncorrected_pages");
    case Field::kRetiredPending:
      return Key("page_retirement_pending");
    case Field::kLinkCrcFlitErrors:
      return Key("link_crc_flit_errors");
    case Field::kLinkCrcDataErrors:
      return Key("link_crc_data_errors");
    case Field::kLinkReplayErrors:
      return Key("link_replay_errors");
    case Field::kLinkRecoveryErrors:
      return Key("link_recovery_errors");
    case Field::kMemoryTemperature:
      return Key("memory_temperature_celsius");
    case Field::kLinkTxKibibytes:
      return Key("link_tx_bytes_per_second");
    case Field::kLinkRxKibibytes:
      return Key("link_rx_bytes_per_second");
    case Field::kRemappedCorrectable:
      return Key("remapped_corrected_rows");
    case Field::kRemappedUncorrectable:
      return Key("remapped_uncorrected_rows");
    case Field::kRemappedPending:
      return Key("row_remap_pending");
    case Field::kRemappedFailure:
      return Key("row_remap_failed");
    case Field::kInstantPower:
      return Key("power_watts");
    case Field::kRecoveryAction:
      return Key("recovery_action_code");
    case Field::kPowerTime:
    case Field::kThermalTime:
    case Field::kSyncBoostTime:
    case Field::kBoardLimitTime:
    case Field::kLowUtilizationTime:
    case Field::kReliabilityTime:
      break;  // It still has the function that these succeed.
  }
  return std::nullopt;
}

Return ReadField(const Target& t, FieldValue& field) {
  const std::optional<Key> key = KeyOf(field.field);
  const int branch = DriverBranch(t.state);
  if (!key || (branch < 460 && field.field > Field::kRemappedFailure))
    return Return::kInvalidArgument;
  field.type = ValueType::kUnsignedLongLong;
  if (field.field == Field::kLinkTxKibibytes || field.field == Field::kLinkRxKibibytes) {
    if (t.MigIsOn()) return Return::kNotSupported;
    const double links = field.scope == kAllLinks ? 1 : std::max(t.gpu["active_links"].idle, 1.0);
    return Target::Store(t.gpu[*key].status, t.gpu.Accumulated(*key, t.now) / 1024 / links,
                         &field.value.u64);
  }
  if (field.field < Field::kLinkCrcFlitErrors || field.field > Field::kLinkRecoveryErrors) {
    field.type = branch == 545 && field.field == Field::kMemoryTemperature
                     ? ValueType::kDouble
                     : ValueType::kUnsignedInt;
    return t.Give(*key, &field.value.u32, field.field == Field::kInstantPower ? kMilli : 1);
  }
  return t.MigIsOn() ? Return::kNotSupported : t.Give(*key, &field.value.u64);
}

}  // namespace

Return nvmlDeviceGetComputeMode(Device device, ComputeMode* mode) {
  return Give(Call::kDeviceGetComputeMode, device, "compute_mode", mode);
}

Return nvmlDeviceGetDisplayActive(Device device, Enabled* active) {
  return Give(Call::kDeviceGetDisplayActive, device, "display_active", active);
}

Return nvmlDeviceGetBAR1MemoryInfo(Device device, Bar1Memory* window) {
  return OnDevice(Call::kDeviceGetBAR1MemoryInfo, device, [&](const Target& t) {
    // An instance has the share of the window that it has of the memory.
    const double parts = t.mig_slot < 0 ? 1
                                        : t.gpu["memory_total_bytes"].idle /
                                              static_cast<double>(t.gpu.mig[t.mig_slot].memory);
    *window = {};
    t.Give("bar1_used_bytes", &window->used, parts);
    const Return status = t.Give("bar1_total_bytes", &window->total, parts);
    window->free = window->total - std::min(window->used, window->total);
    return status;
  });
}

Return nvmlDeviceGetPersistenceMode(Device device, Enabled* mode) {
  return Give(Call::kDeviceGetPersistenceMode, device, "persistence_enabled", mode);
}

Return nvmlDeviceGetGridLicensableFeatures_v4(Device device, LicensableFeatures* licence) {
  return OnGpu(Call::kDeviceGetGridLicensableFeatures_v4, device, [&](const Target& t) {
    *licence = {};
    const Return status = t.Give("vgpu_licensed", &licence->features[0].licensed);
    if (status == Return::kSuccess)
      licence->count = licence->features[0].enabled = licence->supported = 1;
    return status == Return::kNotSupported ? Return::kSuccess : status;
  });
}

Return nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  return OnGpu(Call::kDeviceGetFieldValues, device, [&](const Target& t) {
    for (FieldValue& field : std::span(fields, std::max(count, 0)))
      field.status = ReadField(t, field);
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetUtilizationRates(Device device, Utilization* rates) {
  return OnGpu(Call::kDeviceGetUtilizationRates, device, [&](const Target& t) {
    if (t.MigIsOn()) return Return::kNotSupported;
    rates->memory = ~0U;
    t.Give("memory_busy_ratio", &rates->memory, kPercent);
    return t.Give("utilization_ratio", &rates->gpu, kPercent);
  });
}

Return nvmlDeviceGetEncoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return Codec(Call::kDeviceGetEncoderUtilization, device, "encoder_utilization_ratio", percent,
               period);
}

Return nvmlDeviceGetDecoderUtilization(Device device, unsigned* percent, unsigned* period) {
  return Codec(Call::kDeviceGetDecoderUtilization, device, "decoder_utilization_ratio", percent,
               period);
}

Return nvmlDeviceGetMemoryInfo(Device device, Memory* memory) {
  return OnDevice(Call::kDeviceGetMemoryInfo, device, [&](const Target& t) {
    MemoryV2 split{};
    const Return status = ReadMemory(t, split);
    if (status == Return::kSuccess)
      *memory = {split.total, split.free, split.used + split.reserved};
    return status;
  });
}

Return nvmlDeviceGetMemoryInfo_v2(Device device, MemoryV2* memory) {
  return OnDevice(Call::kDeviceGetMemoryInfo_v2, device, [&](const Target& t) {
    return memory->version == VersionWord<MemoryV2>(2) ? ReadMemory(t, *memory)
                                                       : Return::kArgumentVersionMismatch;
  });
}

Return nvmlDeviceGetTemperature(Device device, Sensor, unsigned* celsius) {
  return Give(Call::kDeviceGetTemperature, device, "temperature_celsius", celsius);
}

Return nvmlDeviceGetTemperatureV(Device device, Temperature* core) {
  if (core->version != VersionWord<Temperature>(1)) return Return::kArgumentVersionMismatch;
  return Give(Call::kDeviceGetTemperatureV, device, "temperature_celsius", &core->temperature);
}

Return nvmlDeviceGetTemperatureThreshold(Device device, Threshold which, unsigned* celsius) {
  if (which > Threshold::kSlowdown) return Return::kNotSupported;
  return Give(Call::kDeviceGetTemperatureThreshold, device,
              which == Threshold::kSlowdown ? Key("slowdown_temperature_celsius")
                                            : Key("shutdown_temperature_celsius"),
              celsius);
}

Return nvmlDeviceGetPowerUsage(Device device, unsigned* power) {
  return Give(Call::kDeviceGetPowerUsage, device, "power_watts", power, kMilli);
}

Return nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* limit) {
  return Give(Call::kDeviceGetEnforcedPowerLimit, device, "power_limit_watts", limit, kMilli);
}

Return nvmlDeviceGetPowerManagementLimit(Device device, unsigned* limit) {
  return Give(Call::kDeviceGetPowerManagementLimit, device, "power_limit_watts", limit, kMilli);
}

Return nvmlDeviceGetTotalEnergyConsumption(Device device, Uint64* energy) {
  return OnGpu(Call::kDeviceGetTotalEnergyConsumption, device, [&](const Target& t) {
    const sim::Value& start = t.gpu["energy_joules"];
    return Target::Store(start.status,
                         (start.idle + t.gpu.Accumulated("power_watts", t.now)) / kMilli, energy);
  });
}

Return nvmlDeviceGetClockInfo(Device device, Clock clock, unsigned* megahertz) {
  constexpr auto kKeys = std::to_array<Key>(
      {"core_clock_hertz", "core_clock_hertz", "memory_clock_hertz", "video_clock_hertz"});
  if (clock > Clock::kVideo) return Return::kInvalidArgument;
  return Give(Call::kDeviceGetClockInfo, device, kKeys[static_cast<std::size_t>(clock)], megahertz,
              kMega);
}

Return nvmlDeviceGetMaxClockInfo(Device device, Clock clock, unsigned* megahertz) {
  if (clock > Clock::kMemory) return Return::kNotSupported;
  return Give(Call::kDeviceGetMaxClockInfo, device,
              clock == Clock::kMemory ? Key("max_memory_clock_hertz") : Key("max_core_clock_hertz"),
              megahertz, kMega);
}

Return nvmlDeviceGetPerformanceState(Device device, PerformanceState* state) {
  return Give(Call::kDeviceGetPerformanceState, device, "performance_state", state);
}

Return nvmlDeviceGetCurrentClocksEventReasons(Device device, Uint64* mask) {
  return ThrottleMask(Call::kDeviceGetCurrentClocksEventReasons, device, mask);
}

Return nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Uint64* mask) {
  return ThrottleMask(Call::kDeviceGetCurrentClocksThrottleReasons, device, mask);
}

Return nvmlDeviceGetViolationStatus(Device device, Policy policy, ViolationTime* time) {
  return OnGpu(Call::kDeviceGetViolationStatus, device, [&](const Target& t) {
    *time = {};
    if (policy == Policy::kThermal)
      return t.Give("throttled_thermal_seconds", &time->violation_time, 1e-9);
    if (policy == Policy::kPower)
      return t.Give("throttled_power_seconds", &time->violation_time, 1e-9);
    return t.gpu["throttled_power_seconds"].status;
  });
}

Return nvmlDeviceGetNumFans(Device device, unsigned* count) {
  return OnGpu(Call::kDeviceGetNumFans, device,
               [&](const Target& t) { return Target::Store(Return::kSuccess, t.gpu.fans, count); });
}

// The last fan is the fastest, and each before it is a point slower.
Return nvmlDeviceGetFanSpeed_v2(Device device, unsigned fan, unsigned* percent) {
  return OnGpu(Call::kDeviceGetFanSpeed_v2, device, [&](const Target& t) {
    if (fan >= t.gpu.fans) return Return::kInvalidArgument;
    const Return status = t.Give("fan_speed_ratio", percent, kPercent);
    if (status == Return::kSuccess) *percent -= std::min(*percent, t.gpu.fans - 1 - fan);
    return status;
  });
}

Return nvmlDeviceGetFanSpeed(Device device, unsigned* percent) {
  return Give(Call::kDeviceGetFanSpeed, device, "fan_speed_ratio", percent, kPercent);
}

Return nvmlDeviceGetEccMode(Device device, Enabled* current, Enabled* pending) {
  return OnGpu(Call::kDeviceGetEccMode, device, [&](const Target& t) {
    t.Give("ecc_enabled", pending);
    if (t.gpu.pending_ecc >= 0) *pending = static_cast<Enabled>(t.gpu.pending_ecc);
    return t.Give("ecc_enabled", current);
  });
}

Return nvmlDeviceGetTotalEccErrors(Device device, EccError error, EccCounter counter,
                                   Uint64* count) {
  constexpr auto kKeys =
      std::to_array<Key>({"ecc_corrected_volatile_errors", "ecc_corrected_aggregate_errors",
                          "ecc_uncorrected_volatile_errors", "ecc_uncorrected_aggregate_errors"});
  if (error > EccError::kUncorrected || counter > EccCounter::kAggregate)
    return Return::kInvalidArgument;
  return OnGpu(Call::kDeviceGetTotalEccErrors, device, [&](const Target& t) {
    const Key key = kKeys[2 * static_cast<std::size_t>(error) + static_cast<std::size_t>(counter)];
    return t.gpu["ecc_enabled"].idle == 0 ? Return::kNotSupported : t.Give(key, count);
  });
}

Return nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected,
                                 unsigned* pending, unsigned* failed) {
  return OnGpu(Call::kDeviceGetRemappedRows, device, [&](const Target& t) {
    if (t.MigIsOn()) return Return::kNotSupported;
    t.Give("remapped_corrected_rows", corrected);
    t.Give("remapped_uncorrected_rows", uncorrected);
    t.Give("row_remap_pending", pending);
    return t.Give("row_remap_failed", failed);
  });
}

Return nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return Give(Call::kDeviceGetCurrPcieLinkGeneration, device, "pcie_generation", generation);
}

Return nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return Give(Call::kDeviceGetMaxPcieLinkGeneration, device, "pcie_max_generation", generation);
}

Return nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return Give(Call::kDeviceGetCurrPcieLinkWidth, device, "pcie_lanes", lanes);
}

Return nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) {
  return Give(Call::kDeviceGetMaxPcieLinkWidth, device, "pcie_max_lanes", lanes);
}

Return nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) {
  return Give(Call::kDeviceGetPcieReplayCounter, device, "pcie_replays", count);
}

Return nvmlDeviceGetPcieThroughput(Device device, PcieCounter counter, unsigned* kilobytes) {
  return Give(Call::kDeviceGetPcieThroughput, device,
              counter == PcieCounter::kTx ? Key("pcie_tx_bytes_per_second")
                                          : Key("pcie_rx_bytes_per_second"),
              kilobytes, 1024);
}

}  // namespace gpuward::nvml
