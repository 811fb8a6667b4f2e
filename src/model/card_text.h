// The words about a card that `gpuward card` and the API share. These functions do no I/O.
#pragma once

#include <string>

#include "model/card_life.h"

namespace gpuward {

/// Returns whole sentences that say whether the card is a repeat offender.
std::string DescribeStanding(const CardLife& life);

/// Says where the card's UUID comes from, or returns empty text if the UUID is the card's own.
std::string_view UuidNote(const CardLife& life);

}  // namespace gpuward
