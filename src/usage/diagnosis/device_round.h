// Picks out of one round of one device what a job's diagnoses need. It does no I/O.
#pragma once

#include <vector>

#include "usage/diagnosis/series.h"
#include "usage/meter.h"

namespace gpuward {

struct DeviceRound {
  JobGpu gpu;
  ActivityPoint point = {};
  /// The job's own processes, each with only its PID, its user, its start time and its memory.
  std::vector<Process> processes = {};
  double others_memory_bytes = 0;
};

/// `charged` is what `Charge` returned for this interval and this attribution.
DeviceRound RoundOf(const DeviceInterval& device, const Interval& charged,
                    const Attribution& attribution);

}  // namespace gpuward
