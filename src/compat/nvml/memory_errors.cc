// Implements the NVML functions about ECC errors, retired pages and remapped rows.

#include "compat/nvml/memory_errors.h"

#include "compat/nvml/front.h"

namespace gpuward::compat {

using enum Metric;

gpuward_reading ErrorsAt(const gpuward_device& device, nvml::EccError error,
                         nvml::EccCounter counter, nvml::MemoryLocation location) {
  constexpr std::array kDram{kDramCorrectedVolatile, kDramCorrectedAggregate,
                             kDramUncorrectedVolatile, kDramUncorrectedAggregate};
  constexpr std::array kSram{kSramCorrectedVolatile, kSramCorrectedAggregate,
                             kSramUncorrectedVolatile, kSramUncorrectedAggregate};
  constexpr std::array kTotal{kEccCorrectedVolatile, kEccCorrectedAggregate,
                              kEccUncorrectedVolatile, kEccUncorrectedAggregate};
  const std::size_t kind = 2 * std::to_underlying(error) + std::to_underlying(counter);
  if (location == nvml::MemoryLocation::kDram) return ValueOf(device, kDram[kind]);
  if (location == nvml::MemoryLocation::kSram) return ValueOf(device, kSram[kind]);

  // The total says whether the counts are up to date.
  const gpuward_reading total = ValueOf(device, kTotal[kind]);
  if (total.status != GPUWARD_OK) return total;
  const fb::NvidiaDetails* details = library::StoredNvidiaDetails(device);
  if (details != nullptr && details->location_errors() != nullptr) {
    for (const fb::LocationErrors* errors : *details->location_errors()) {
      const std::array counts{errors->corrected_volatile(), errors->corrected_aggregate(),
                              errors->uncorrected_volatile(), errors->uncorrected_aggregate()};
      if (errors->location() == std::to_underlying(location) && counts[kind] >= 0)
        return {GPUWARD_OK, *counts[kind], total.age_seconds};
    }
  }
  return {GPUWARD_NOT_SUPPORTED, NAN, total.age_seconds};
}

}  // namespace gpuward::compat

namespace gpuward::nvml {

using namespace compat;
using enum Metric;

namespace {

bool IsValid(EccError error, EccCounter counter) {
  return error <= EccError::kUncorrected && counter <= EccCounter::kAggregate;
}

/// `times` may be null.
Return GetRetiredPages(Device device, RetirementCause cause, unsigned* count, Uint64* addresses,
                       Uint64* times) {
  if (!IsValidList(count, addresses) || cause > RetirementCause::kUncorrected)
    return Return::kInvalidArgument;
  const bool uncorrected = cause == RetirementCause::kUncorrected;
  return WithDevice(device, [&](const gpuward_device& d) {
    const gpuward_reading total =
        ValueOf(d, uncorrected ? kRetiredUncorrectedPages : kRetiredCorrectedPages);
    if (total.status != GPUWARD_OK) return ReturnFor(total.status);
    unsigned time_count = *count;
    OutputList address_list(count, addresses);
    OutputList time_list(&time_count, times);
    const fb::NvidiaDetails* details = library::StoredNvidiaDetails(d);
    if (details != nullptr && details->retired_pages() != nullptr) {
      for (const fb::RetiredPage* page : *details->retired_pages()) {
        if (page->uncorrected() != uncorrected) continue;
        address_list.Add(page->address());
        time_list.Add(page->unix_seconds());
      }
    }
    // A GPU whose pages are counted but not listed must not seem to have none.
    return *count == 0 && total.value > 0 ? Return::kNotSupported : address_list.Status();
  });
}

}  // namespace

Return nvmlDeviceGetEccMode(Device device, Enabled* current, Enabled* pending) {
  return GetMode(device, kEccEnabled, current, kPendingEccEnabled, pending);
}

Return nvmlDeviceGetTotalEccErrors(Device device, EccError error, EccCounter counter,
                                   Uint64* count) {
  if (!IsValid(error, counter)) return Return::kInvalidArgument;
  return error == EccError::kCorrected
             ? GetSelectedNumber(device, counter, {kEccCorrectedVolatile, kEccCorrectedAggregate},
                                 count)
             : GetSelectedNumber(device, counter,
                                 {kEccUncorrectedVolatile, kEccUncorrectedAggregate}, count);
}

Return nvmlDeviceGetMemoryErrorCounter(Device device, EccError error, EccCounter counter,
                                       MemoryLocation location, Uint64* count) {
  if (!IsValid(error, counter)) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    return WriteReading(ErrorsAt(d, error, counter, location), count);
  });
}

// A GPU that does not count one of the struct's locations has 0 there, as in the real NVML.
Return nvmlDeviceGetDetailedEccErrors(Device device, EccError error, EccCounter counter,
                                      EccErrorCounts* out) {
  if (!IsValid(error, counter)) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    EccErrorCounts counts{};
    for (unsigned i = 0; i < counts.by_location.size(); ++i) {
      const auto location = static_cast<MemoryLocation>(i);
      const Return status =
          WriteReading(ErrorsAt(d, error, counter, location), &counts.by_location[i]);
      if (location == MemoryLocation::kDram && status != Return::kSuccess) return status;
    }
    return WriteOutput(out, counts);
  });
}

Return nvmlDeviceGetSramEccErrorStatus(Device device, SramErrors* out) {
  static constexpr std::array kUnits{kSramL2Errors, kSramSmErrors, kSramPcieErrors,
                                     kSramMicrocontrollerErrors, kSramOtherErrors};
  if (const Return status = CheckVersion(out); status != Return::kSuccess) return status;
  return WithDevice(device, [&](const gpuward_device& d) {
    OutputWriter writer(d);
    writer.Require(kSramParityAggregate, &out->aggregate_parity)
        .Require(kSramSecDedAggregate, &out->aggregate_sec_ded)
        .Require(kSramCorrectedAggregate, &out->aggregate_corrected)
        .Require(kSramParityVolatile, &out->volatile_parity)
        .Require(kSramSecDedVolatile, &out->volatile_sec_ded)
        .Require(kSramCorrectedVolatile, &out->volatile_corrected)
        .Require(kSramThresholdExceeded, &out->threshold_exceeded);
    for (std::size_t i = 0; i < kUnits.size(); ++i)
      writer.Require(kUnits[i], &out->aggregate_by_unit[i]);
    return writer.Status();
  });
}

Return nvmlDeviceGetRetiredPages(Device device, RetirementCause cause, unsigned* count,
                                 Uint64* addresses) {
  return GetRetiredPages(device, cause, count, addresses, nullptr);
}

Return nvmlDeviceGetRetiredPages_v2(Device device, RetirementCause cause, unsigned* count,
                                    Uint64* addresses, Uint64* times) {
  return GetRetiredPages(device, cause, count, addresses, times);
}

Return nvmlDeviceGetRetiredPagesPendingStatus(Device device, Enabled* pending) {
  return GetNumber(device, kPageRetirementPending, pending);
}

Return nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected,
                                 unsigned* pending, unsigned* failed) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(kRemappedCorrectedRows, corrected)
        .Require(kRemappedUncorrectedRows, uncorrected)
        .Require(kRowRemapPending, pending)
        .Require(kRowRemapFailed, failed)
        .Status();
  });
}

Return nvmlDeviceGetRowRemapperHistogram(Device device, SpareRowHistogram* out) {
  if (!out) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(kUnusedRemapBanks, &out->all)
        .Require(kHighRemapBanks, &out->high)
        .Require(kPartialRemapBanks, &out->partial)
        .Require(kLowRemapBanks, &out->low)
        .Require(kExhaustedRemapBanks, &out->none)
        .Status();
  });
}

Return nvmlDeviceGetRepairStatus(Device device, RepairStatus* out) {
  if (const Return status = CheckVersion(out); status != Return::kSuccess) return status;
  return GetNumbers(device, kChannelRepairPending, &out->channel_pending, kTpcRepairPending,
                    &out->tpc_pending);
}

Return nvmlDeviceGetUnrepairableMemoryFlag_v1(Device device, UnrepairableMemory* out) {
  return out ? GetNumber(device, kMemoryUnrepairable, &out->found) : Return::kInvalidArgument;
}

Return nvmlDeviceValidateInforom(Device device) {
  unsigned is_corrupt = 0;
  const Return status = GetNumber(device, kInforomCorrupt, &is_corrupt);
  return is_corrupt != 0 ? Return::kCorruptedInforom : status;
}

}  // namespace gpuward::nvml
