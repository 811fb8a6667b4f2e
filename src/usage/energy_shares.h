// Divides a device's energy among its processes. The agent does this once for each slice, and every
// job, `gpuward run` and Python's measure() adds up those same parts, so that measurements of
// different processes cannot come to more than the meter.
#pragma once

#include <map>
#include <optional>

#include "usage/interval_builder.h"

namespace gpuward {

/// What a slice shows of one process that was on the device at any time in it.
struct ProcessActivity {
  const Process* process = nullptr;  ///< It points into the slice.
  double weight = 0;                 ///< The share of the slice's time in which it was there.
  std::optional<double> utilization = {};
};

/// By PID.
std::map<std::uint32_t, ProcessActivity> PresencesIn(const DeviceInterval& device);

/// How many processes the device's last round counted but did not list.
double UnlistedProcesses(const DeviceInterval& device);

/// Fills in the slice's shares and its idle fraction, which add up to 1 at most. Each period's
/// energy goes to the processes that were there in it: by their utilization, failing that by their
/// memory, and failing that in equal parts.
void DivideEnergy(DeviceInterval& device);

}  // namespace gpuward
