// Works out which processes were on a device during each part of an interval.
#pragma once

#include "usage/interval_builder.h"

namespace gpuward {

/// Divides the interval into periods. The first period has the processes of the previous round,
/// each memory sample starts a new period, and the last has the processes of the round that ends
/// the interval.
std::vector<DeviceInterval::Period> PeriodsOf(const DeviceInterval& device, const LastRound& before,
                                              const Node& node);

}  // namespace gpuward
