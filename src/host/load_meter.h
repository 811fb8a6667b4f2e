// Measures what a group of processes and their descendants do with the CPUs and with files. None of
// the reads waits for a process's memory lock. Use each meter from one thread.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/system/process_load.h"
#include "host/process_parents.h"

namespace gpuward {

class LoadMeter {
 public:
  /// `sysroot` is the directory under which the host's /sys is. It is usually empty.
  LoadMeter(std::string proc_root, const std::string& sysroot)
      : proc_root_(std::move(proc_root)), cgroup_mount_(sysroot + "/sys/fs/cgroup") {}

  /// Returns the load since the last call, or nothing if the `roots` have changed since then or
  /// cannot be read. `has_own_cgroups` says that nobody else is in the processes' cgroups. `now` is
  /// the time since boot.
  std::optional<ProcessLoad> Read(std::vector<std::uint32_t> roots, const ProcessParents& parents,
                                  bool has_own_cgroups, std::chrono::nanoseconds now);

 private:
  /// The sums over the processes. Each process's figures include the children that it has reaped.
  struct Counters {
    std::vector<std::uint32_t> roots;
    std::chrono::nanoseconds read_at;
    double cpu_seconds = 0;
    double io_bytes = NAN;
    double throttled_seconds = NAN;
    double io_pressure_seconds = NAN;
  };

  double ReadLimits(Counters& counters, bool has_own_cgroups) const;

  std::string proc_root_;
  std::string cgroup_mount_;
  std::optional<Counters> last_;
};

}  // namespace gpuward
