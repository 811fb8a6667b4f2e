#include "probe/nvidia/wear.h"

#include <algorithm>
#include <utility>

#include "model/allocation.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Metric;

struct ErrorCount {
  Metric metric;
  MemoryLocation location;
  EccError error;
  EccCounter counter;
};

constexpr auto kErrorCounts = [] {
  using enum MemoryLocation;
  using enum EccError;
  using enum EccCounter;
  return std::to_array<ErrorCount>({
      {kSramCorrectedVolatile, kSram, kCorrected, kVolatile},
      {kSramCorrectedAggregate, kSram, kCorrected, kAggregate},
      {kSramUncorrectedVolatile, kSram, kUncorrected, kVolatile},
      {kSramUncorrectedAggregate, kSram, kUncorrected, kAggregate},
      {kDramCorrectedVolatile, kDram, kCorrected, kVolatile},
      {kDramCorrectedAggregate, kDram, kCorrected, kAggregate},
      {kDramUncorrectedVolatile, kDram, kUncorrected, kVolatile},
      {kDramUncorrectedAggregate, kDram, kUncorrected, kAggregate},
  });
}();

Reading AsFlag(const Reading& number) { return number ? Reading(*number != 0) : number; }

/// A GPU in MIG mode may have no utilization.
bool IsIdle(const Readings& readings) {
  const auto utilization = UtilizationIn(readings);
  return utilization ? *utilization == 0 : !InUse(readings);
}

Reading IsCorrupt(Return status) {
  if (status == Return::kCorruptedInforom) return 1;
  return status == Return::kSuccess ? 0 : AbsentFor(status);
}

}  // namespace

void MemoryWear::Read(const RoundPlan& round, std::chrono::nanoseconds now, Readings& readings) {
  ReadErrorCounts(round, readings);
  if (round.Due(kChannelRepairPending)) ReadRepairs(readings);
  if (round.Due(kMemoryUnrepairable)) {
    readings[kMemoryUnrepairable] = AsFlag(
        Scaled(nvml_.DeviceGetUnrepairableMemoryFlag_v1.Get(device_), &UnrepairableMemory::found));
  }
  if (round.Due(kExhaustedRemapBanks)) {
    const auto banks = nvml_.DeviceGetRowRemapperHistogram.Get(device_);
    readings[kUnusedRemapBanks] = Scaled(banks, &SpareRowHistogram::all);
    readings[kHighRemapBanks] = Scaled(banks, &SpareRowHistogram::high);
    readings[kPartialRemapBanks] = Scaled(banks, &SpareRowHistogram::partial);
    readings[kLowRemapBanks] = Scaled(banks, &SpareRowHistogram::low);
    readings[kExhaustedRemapBanks] = Scaled(banks, &SpareRowHistogram::none);
  }
  if (round.Due(kInforomCorrupt)) readings[kInforomCorrupt] = ReadInforom(now, IsIdle(readings));
}

void MemoryWear::ReadErrorCounts(RoundPlan round, Readings& readings) {
  // Health scripts ask for SRAM and DRAM apart, and must see a new uncorrected error at once.
  const Reading total = readings[kEccUncorrectedVolatile];
  if (total && std::exchange(uncorrected_, *total) != *total)
    round.slowest = std::max(round.slowest, ReadPace::kEvery30Seconds);
  // The counts hold garbage while ECC is off. What the GPU has recorded of its wear still stands.
  const bool ecc_is_off = readings[kEccEnabled] == 0;
  if (round.Due(kSramThresholdExceeded)) ReadSram(readings, ecc_is_off);
  for (const auto& [metric, location, error, counter] : kErrorCounts) {
    const bool is_read = location == MemoryLocation::kSram && readings[kSramThresholdExceeded];
    round.Read(readings, metric, [&] {
      if (ecc_is_off) return Absent(Missing::kNotSupported);
      if (is_read) return readings[metric];
      return Scaled(nvml_.DeviceGetMemoryErrorCounter.Get(device_, error, counter, location));
    });
  }
}

void MemoryWear::ReadSram(Readings& readings, bool ecc_is_off) const {
  const auto sram = AskVersion(1, nvml_.DeviceGetSramEccErrorStatus, device_);
  readings[kSramThresholdExceeded] = AsFlag(Scaled(sram, &SramErrors::threshold_exceeded));
  const NvmlResult<SramErrors> counts = ecc_is_off ? std::unexpected(Return::kNotSupported) : sram;
  readings[kSramParityVolatile] = Scaled(counts, &SramErrors::volatile_parity);
  readings[kSramParityAggregate] = Scaled(counts, &SramErrors::aggregate_parity);
  readings[kSramSecDedVolatile] = Scaled(counts, &SramErrors::volatile_sec_ded);
  readings[kSramSecDedAggregate] = Scaled(counts, &SramErrors::aggregate_sec_ded);
  for (std::size_t unit = 0; const Metric metric : {kSramL2Errors, kSramSmErrors, kSramPcieErrors,
                                                    kSramMicrocontrollerErrors, kSramOtherErrors}) {
    readings[metric] = counts ? Scaled(NvmlResult<Uint64>(counts->aggregate_by_unit[unit++]))
                              : AbsentFor(counts.error());
  }
  if (!counts) return;
  const auto sum = [&](Metric parity, Metric sec_ded) {
    return Combine(Combination::kSum, std::array{readings[parity], readings[sec_ded]});
  };
  readings[kSramCorrectedVolatile] = Scaled(counts, &SramErrors::volatile_corrected);
  readings[kSramCorrectedAggregate] = Scaled(counts, &SramErrors::aggregate_corrected);
  readings[kSramUncorrectedVolatile] = sum(kSramParityVolatile, kSramSecDedVolatile);
  readings[kSramUncorrectedAggregate] = sum(kSramParityAggregate, kSramSecDedAggregate);
}

void MemoryWear::ReadRepairs(Readings& readings) const {
  const auto repairs = AskVersion(1, nvml_.DeviceGetRepairStatus, device_);
  readings[kChannelRepairPending] = AsFlag(Scaled(repairs, &RepairStatus::channel_pending));
  readings[kTpcRepairPending] = AsFlag(Scaled(repairs, &RepairStatus::tpc_pending));
}

// The call for the checksum also fails on a corrupt InfoROM, and it covers the time between two
// validations.
Reading MemoryWear::ReadInforom(std::chrono::nanoseconds now, bool is_idle) {
  unsigned checksum = 0;
  const Reading corrupt =
      IsCorrupt(nvml_.DeviceGetInforomConfigurationChecksum(device_, &checksum));
  if (!validates_at_) validates_at_ = now + first_delay_;
  if (corrupt == 1) return corrupt;
  if (is_idle && now >= *validates_at_) {
    validates_at_ = now + kValidationPeriod;
    if (const Reading verdict = IsCorrupt(nvml_.DeviceValidateInforom(device_)))
      validated_as_corrupt_ = verdict;
  }
  return validated_as_corrupt_ ? validated_as_corrupt_ : corrupt;
}

}  // namespace gpuward::probe::nvidia
