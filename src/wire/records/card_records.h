// Encodes a node's record of a card, and the life that the server puts together from such records.
// The order in which card_records.cc lists each struct's fields is the format. Any thread may call
// these functions.
#pragma once

#include "model/card_life.h"

namespace gpuward::wire {

std::string Encode(const CardRecord& record);
std::string Encode(const CardLife& life);

// These accept any bytes, and return nothing if the bytes are damaged.
std::optional<CardRecord> DecodeCardRecord(std::string_view bytes);
std::optional<CardLife> DecodeCardLife(std::string_view bytes);

}  // namespace gpuward::wire
