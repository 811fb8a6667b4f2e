// Works out which processes were on a device during each stretch of a slice.
#pragma once

#include "model/slicer.h"

namespace gpuward {

/// From the round before, through the glimpses, to the round that ends the slice.
std::vector<DeviceSlice::Period> PeriodsOf(const DeviceSlice& device, const LastRound& before,
                                           const Node& node);

}  // namespace gpuward
