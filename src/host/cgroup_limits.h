// Reads what a process's cgroup allows it of the CPUs, and how much the cgroup has been held up. It
// knows cgroups v1 and v2, mounted in their usual places. None of the reads waits for a process.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuward {

/// The tightest CPU quota on a process, which may be that of any of its cgroup's ancestors.
struct CpuQuota {
  std::string directory;  ///< The cgroup that has the quota.
  double cores = 0;
  /// The number of periods in which the quota ran out, times the length of a period.
  double throttled_seconds = 0;
};

/// `cgroups` is the text of /proc/PID/cgroup, and `mount` is a path such as "/sys/fs/cgroup".
/// Returns nothing if no quota applies.
std::optional<CpuQuota> ReadCpuQuota(const std::string& mount, std::string_view cgroups);

/// Returns for how many seconds some process of the cgroup has waited for a disk. Only cgroups v2
/// count that.
std::optional<double> ReadIoPressure(const std::string& mount, std::string_view cgroups);

}  // namespace gpuward
