// Divides a device's energy among its processes. The agent does this once for each interval.
// Jobs, `gpuward run` and Python's measure() all add up those same shares, so the measurements of
// different processes never total more than the device used.
#pragma once

#include <map>
#include <optional>

#include "usage/interval_builder.h"

namespace gpuward {

/// The activity of one process that was on the device at any time during an interval.
struct ProcessActivity {
  const Process* process = nullptr;  ///< Points into the interval's periods.
  double weight = 0;                 ///< The fraction of the interval that the process was present.
  std::optional<double> utilization = {};
};

/// Returns the activity of each process in the interval, by PID.
std::map<std::uint32_t, ProcessActivity> ProcessActivitiesIn(const DeviceInterval& device);

/// Returns how many processes the device's last round counted but did not list.
double CountUnlistedProcesses(const DeviceInterval& device);

/// Fills in the interval's shares and its idle fraction, which add up to at most 1. Each period's
/// energy is divided among the processes of that period by their utilization. If utilization cannot
/// be used, it is divided by their memory, and as a last resort in equal parts.
void DivideEnergy(DeviceInterval& device);

}  // namespace gpuward
