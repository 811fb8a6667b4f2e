#include "model/card.h"

#include <algorithm>
#include <tuple>

namespace gpuward {

// For a card without a UUID, the probe builds "GPU-PCIID-0000-0000-ADDRESS".
bool IsMadeUpUuid(std::string_view uuid) {
  constexpr std::size_t kEndOfPciId = 12;
  return uuid.starts_with(kUnidentifiedPrefix) || uuid.find("-0000-0000-") == kEndOfPciId;
}

WallTime LastHeardOf(const CardRecord& record) {
  WallTime last;
  for (const CardStay& stay : record.stays) last = std::max(last, stay.last_seen);
  for (const FatalFault& fault : record.fatal_faults) last = std::max(last, fault.time);
  return last;
}

std::vector<FatalFault> CountingFaults(std::vector<FatalFault> faults,
                                       std::optional<WallTime> new_start_at) {
  std::ranges::sort(faults, {},
                    [](const FatalFault& fault) { return std::tie(fault.time, fault.code); });
  std::vector<FatalFault> counting;
  for (FatalFault& fault : faults) {
    if (fault.time <= new_start_at || (!counting.empty() && counting.back() == fault)) continue;
    // A repeat offender's faults never grow too old, so the finding does not lapse.
    if (!MakesRepeatOffender(counting)) {
      std::erase_if(counting,
                    [&](const FatalFault& old) { return fault.time - old.time > kRepeatPeriod; });
    }
    counting.push_back(std::move(fault));
  }
  return counting;
}

}  // namespace gpuward
