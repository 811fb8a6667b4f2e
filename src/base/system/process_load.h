// What a group of processes does with the machine's CPUs and disks. host/load_meter.h measures it.
#pragma once

#include <cmath>

namespace gpuward {

/// The means over some time. A figure that could not be read is NaN.
struct ProcessLoad {
  double seconds = 0;
  double cpu_cores = 0;
  double limit_cores = NAN;      ///< How many CPUs the processes' affinity and cgroup allow them.
  double throttled_ratio = NAN;  ///< The share of the time in which the cgroup ran out of quota.
  double io_wait_ratio = NAN;    ///< The share of the time in which some process waited for I/O.
  double io_bytes_per_second = NAN;  ///< What they read and wrote, on any file system or pipe.
};

}  // namespace gpuward
