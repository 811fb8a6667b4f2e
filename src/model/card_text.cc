#include "model/card_text.h"

#include <algorithm>

namespace gpuward {

std::string DescribeStanding(const CardLife& life) {
  const auto counting = std::ranges::count(life.fatal_faults, true, &CardFatalFault::counts);
  if (life.is_repeat_offender)
    return fmt::format("The card is a repeat offender, with {} fatal faults.", counting);
  return fmt::format(
      "The card is not a repeat offender. {} fatal faults in {} days make it one, and it has {}.",
      kFaultsOfRepeatOffender, kRepeatPeriod.count(), counting);
}

std::string_view UuidNote(const CardLife& life) {
  return IsMadeUpUuid(life.identity.uuid) ? "made from the slot, as the card has none" : "";
}

}  // namespace gpuward
