// The fields of a card's faults, for every message and record that contains them. They are stored,
// so these lists may only grow at their ends. This header is internal to src/wire.
#pragma once

#include "model/event.h"
#include "wire/tables.h"

namespace gpuward::wire::tables {

template <>
inline constexpr std::tuple kFields<FatalFault>{&FatalFault::time, &FatalFault::code};
template <>
inline constexpr std::tuple kFields<CardFaults>{&CardFaults::uuid, &CardFaults::faults,
                                                &CardFaults::new_start_at};

}  // namespace gpuward::wire::tables
