// Works out which processes were on a device during each stretch of a slice.
#pragma once

#include "usage/interval_builder.h"

namespace gpuward {

/// From the round before, through the glimpses, to the round that ends the slice.
std::vector<DeviceInterval::Period> PeriodsOf(const DeviceInterval& device, const LastRound& before,
                                              const Node& node);

}  // namespace gpuward
