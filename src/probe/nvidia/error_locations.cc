#include "probe/nvidia/error_locations.h"

#include <algorithm>
#include <utility>

namespace gpuward::probe::nvidia {
namespace {

using enum Metric;

/// A GPU's table of retired pages has room for far fewer.
constexpr unsigned kMaxPages = 1024;

}  // namespace

void ErrorLocations::Read(const RoundPlan& round, Sample& sample) {
  if (!round.Due(Collector::kEcc, ReadPace::kEvery5Seconds)) return;
  const Readings& readings = sample.readings;
  const std::array pages{readings[kRetiredCorrectedPages], readings[kRetiredUncorrectedPages]};
  if (page_totals_ != pages && ReadRetiredPages(sample)) page_totals_ = pages;
  const std::array errors{readings[kEccCorrectedVolatile], readings[kEccCorrectedAggregate],
                          readings[kEccUncorrectedVolatile], readings[kEccUncorrectedAggregate]};
  if (error_totals_ != errors && ReadOnChipErrors(sample)) error_totals_ = errors;
}

bool ErrorLocations::ReadRetiredPages(Sample& sample) const {
  std::vector<RetiredPage> pages;
  for (const auto& [total, cause] :
       {std::pair(kRetiredCorrectedPages, RetirementCause::kCorrected),
        std::pair(kRetiredUncorrectedPages, RetirementCause::kUncorrected)}) {
    if (!sample.readings.IsSet(total)) continue;
    std::vector<Uint64> addresses(kMaxPages);
    std::vector<Uint64> times(kMaxPages);
    unsigned count = kMaxPages;
    const Return status =
        nvml_.DeviceGetRetiredPages_v2(device_, cause, &count, addresses.data(), times.data());
    if (status != Return::kSuccess) return MissingFor(status) != Missing::kError;
    for (unsigned i = 0; i < std::min(count, kMaxPages); ++i)
      pages.push_back({addresses[i], times[i], cause == RetirementCause::kUncorrected});
  }
  DetailsOf(sample).retired_pages = std::move(pages);
  return true;
}

bool ErrorLocations::ReadOnChipErrors(Sample& sample) const {
  std::vector<LocationErrors>& all = DetailsOf(sample).location_errors;
  all.clear();
  const Readings& readings = sample.readings;
  if (!readings.IsSet(kEccEnabled) ||
      !IsAbsent(readings[kSramUncorrectedVolatile], Missing::kNotSupported))
    return true;
  bool is_complete = true;
  using enum MemoryLocation;
  for (const MemoryLocation location :
       {kL1Cache, kL2Cache, kRegisterFile, kTexture, kTextureShared, kCbu}) {
    const auto read = [&](EccError error, EccCounter counter) -> std::optional<double> {
      // The reader stops at the first failure, because many failed calls mark the GPU as faulty.
      if (!is_complete) return std::nullopt;
      const Reading count =
          Scaled(nvml_.DeviceGetMemoryErrorCounter.Get(device_, error, counter, location));
      is_complete = !IsAbsent(count, Missing::kError);
      return count ? std::optional(*count) : std::nullopt;
    };
    const LocationErrors none{std::to_underlying(location)};
    const LocationErrors errors{none.location, read(EccError::kCorrected, EccCounter::kVolatile),
                                read(EccError::kCorrected, EccCounter::kAggregate),
                                read(EccError::kUncorrected, EccCounter::kVolatile),
                                read(EccError::kUncorrected, EccCounter::kAggregate)};
    if (errors != none) all.push_back(errors);
  }
  return is_complete;
}

}  // namespace gpuward::probe::nvidia
