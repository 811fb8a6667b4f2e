// The stand-in's functions that report the wear of a GPU's memory.

#include "sim/nvidia/entry.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

Return CheckInforom(NvmlCall call, Device device) {
  return OnGpu(call, device, [](const CallTarget& t) {
    const SimValue& corrupt = t.gpu["inforom_corrupt"];
    return corrupt.idle != 0 ? Return::kCorruptedInforom : corrupt.status;
  });
}

/// A GPU before Turing counts each kind of on-chip memory separately. All its errors are in the L2
/// cache.
Return ReadOnChipErrors(const CallTarget& t, EccError error, MemoryLocation location,
                        Uint64* count) {
  const bool corrected = error == EccError::kCorrected;
  const bool is_counted =
      location <= MemoryLocation::kRegisterFile || (location == MemoryLocation::kCbu && !corrected);
  if (t.gpu.compute_capability >= 75 || !is_counted) return Return::kNotSupported;
  *count = 0;
  if (location == MemoryLocation::kL2Cache)
    t.ReturnValue(
        corrected ? ValueKey("cache_corrected_errors") : ValueKey("cache_uncorrected_errors"),
        count);
  return Return::kSuccess;
}

}  // namespace

Return nvmlDeviceGetMemoryErrorCounter(Device device, EccError error, EccCounter counter,
                                       MemoryLocation location, Uint64* count) {
  struct Keys {
    ValueKey dram, sram, total;
  };
  constexpr auto kKeys = std::to_array<Keys>({
      {"dram_corrected_volatile_errors", "sram_corrected_volatile_errors",
       "ecc_corrected_volatile_errors"},
      {"dram_corrected_aggregate_errors", "sram_corrected_aggregate_errors",
       "ecc_corrected_aggregate_errors"},
      {"dram_uncorrected_volatile_errors", "sram_uncorrected_volatile_errors",
       "ecc_uncorrected_volatile_errors"},
      {"dram_uncorrected_aggregate_errors", "sram_uncorrected_aggregate_errors",
       "ecc_uncorrected_aggregate_errors"},
  });
  if (error > EccError::kUncorrected || counter > EccCounter::kAggregate)
    return Return::kInvalidArgument;
  return OnGpu(NvmlCall::kDeviceGetMemoryErrorCounter, device, [&](const CallTarget& t) {
    const auto& [dram, sram, total] =
        kKeys[2 * static_cast<std::size_t>(error) + static_cast<std::size_t>(counter)];
    if (t.gpu["ecc_enabled"].idle == 0) return Return::kNotSupported;
    if (location == MemoryLocation::kSram) return t.ReturnValue(sram, count);
    if (location != MemoryLocation::kDram) return ReadOnChipErrors(t, error, location, count);
    // The errors of the total that the scenario puts nowhere else are in DRAM.
    const ValueKey cache = error == EccError::kCorrected ? ValueKey("cache_corrected_errors")
                                                         : ValueKey("cache_uncorrected_errors");
    const double rest = t.gpu.At(total, t.now) - t.gpu.At(sram, t.now) - t.gpu.At(cache, t.now);
    return rest > t.gpu.At(dram, t.now) ? CallTarget::Store(t.gpu[total].status, rest, count)
                                        : t.ReturnValue(dram, count);
  });
}

Return nvmlDeviceGetSramEccErrorStatus(Device device, SramErrors* errors) {
  return OnGpu(NvmlCall::kDeviceGetSramEccErrorStatus, device, [&](const CallTarget& t) {
    if (errors->version != VersionWord<SramErrors>(1)) return Return::kArgumentVersionMismatch;
    *errors = {errors->version, 0, 0, kNotAvailable, 0, 0, kNotAvailable, {}, 0};
    t.ReturnValue("sram_corrected_volatile_errors", &errors->volatile_corrected);
    t.ReturnValue("sram_corrected_aggregate_errors", &errors->aggregate_corrected);
    // Unless the scenario says otherwise, half of the uncorrected errors are parity errors.
    const auto split = [&](ValueKey key, Uint64& parity, Uint64& sec_ded) {
      const bool known = t.ReturnValue(key, &sec_ded) == Return::kSuccess;
      parity = known ? sec_ded / 2 : kNotAvailable;
      sec_ded = known ? sec_ded - parity : kNotAvailable;
    };
    split("sram_uncorrected_volatile_errors", errors->volatile_parity, errors->volatile_sec_ded);
    split("sram_uncorrected_aggregate_errors", errors->aggregate_parity, errors->aggregate_sec_ded);
    t.ReturnValue("sram_parity_volatile_errors", &errors->volatile_parity);
    t.ReturnValue("sram_parity_aggregate_errors", &errors->aggregate_parity);
    t.ReturnValue("sram_secded_volatile_errors", &errors->volatile_sec_ded);
    t.ReturnValue("sram_secded_aggregate_errors", &errors->aggregate_sec_ded);
    constexpr auto kUnits =
        std::to_array<ValueKey>({"sram_l2_errors", "sram_sm_errors", "sram_pcie_errors",
                                 "sram_microcontroller_errors", "sram_other_errors"});
    for (std::size_t unit = 0; unit < kUnits.size(); ++unit)
      t.ReturnValue(kUnits[unit], &errors->aggregate_by_unit[unit]);
    return t.ReturnValue("sram_threshold_exceeded", &errors->threshold_exceeded);
  });
}

Return nvmlDeviceGetRepairStatus(Device device, RepairStatus* repairs) {
  return OnGpu(NvmlCall::kDeviceGetRepairStatus, device, [&](const CallTarget& t) {
    if (repairs->version != VersionWord<RepairStatus>(1)) return Return::kArgumentVersionMismatch;
    repairs->channel_pending = repairs->tpc_pending = 0;
    const Return tpc = t.ReturnValue("tpc_repair_pending", &repairs->tpc_pending);
    const Return channel = t.ReturnValue("channel_repair_pending", &repairs->channel_pending);
    return channel == Return::kNotSupported ? tpc : channel;
  });
}

Return nvmlDeviceGetUnrepairableMemoryFlag_v1(Device device, UnrepairableMemory* memory) {
  return ReturnValue(NvmlCall::kDeviceGetUnrepairableMemoryFlag_v1, device, "memory_unrepairable",
                     &memory->found);
}

Return nvmlDeviceGetRowRemapperHistogram(Device device, SpareRowHistogram* banks) {
  return OnGpu(NvmlCall::kDeviceGetRowRemapperHistogram, device, [&](const CallTarget& t) {
    constexpr unsigned kBanks = 2560;
    *banks = {};
    const Return status = t.ReturnValue("exhausted_remap_banks", &banks->none);
    t.ReturnValue("high_remap_banks", &banks->high);
    t.ReturnValue("partial_remap_banks", &banks->partial);
    t.ReturnValue("low_remap_banks", &banks->low);
    const unsigned used = banks->high + banks->partial + banks->low + banks->none;
    t.ReturnValueOr("unused_remap_banks", kBanks - std::min(used, kBanks), &banks->all);
    return status;
  });
}

// The pages' addresses and times are made up from their numbers.
Return nvmlDeviceGetRetiredPages_v2(Device device, RetirementCause cause, unsigned* count,
                                    Uint64* addresses, Uint64* times) {
  return OnGpu(NvmlCall::kDeviceGetRetiredPages_v2, device, [&](const CallTarget& t) {
    const bool corrected = cause == RetirementCause::kCorrected;
    const unsigned room = *count;
    const Return status = t.ReturnValue(
        corrected ? ValueKey("retired_corrected_pages") : ValueKey("retired_uncorrected_pages"),
        count);
    if (status != Return::kSuccess) return status;
    if (*count > room) return Return::kInsufficientSize;
    for (Uint64 page = 0; page < *count; ++page) {
      addresses[page] = (corrected ? 0x10000 : 0x20000) + page * 0x10;
      times[page] = 1'700'000'000 + page * 3600;
    }
    return status;
  });
}

Return nvmlDeviceGetInforomConfigurationChecksum(Device device, unsigned* checksum) {
  *checksum = 0;
  return CheckInforom(NvmlCall::kDeviceGetInforomConfigurationChecksum, device);
}

Return nvmlDeviceValidateInforom(Device device) {
  return CheckInforom(NvmlCall::kDeviceValidateInforom, device);
}

}  // namespace gpuward::nvml
