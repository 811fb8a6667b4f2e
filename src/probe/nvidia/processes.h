// The processes on a GPU or on a MIG instance.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <vector>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// NVML's three lists, merged by PID. The graphics list can take milliseconds, so it and the MPS
/// list are read at the slow pace.
class ProcessLists {
 public:
  /// Sorted by PID. Also sets `running_processes`, which says why if they cannot be listed.
  std::vector<Process> Read(const NvmlLibrary& nvml, Device device, const RoundPlan& round,
                            Readings& readings);

  /// The same between two rounds.
  std::vector<Process> ReadBetweenRounds(const NvmlLibrary& nvml, Device device, const RoundPlan& round) {
    Readings unwanted;
    return Read(nvml, device, round, unwanted);
  }

 private:
  std::array<std::optional<NvmlResult<std::vector<ProcessInfo>>>, kWords<ContextKind>.size()>
      lists_;
};

/// Each process's share of the time. NVML has none under MIG.
class ProcessUtilization {
 public:
  void Fill(const NvmlLibrary& nvml, Device device, std::chrono::nanoseconds now,
            std::vector<Process>& processes);

 private:
  Uint64 newest_sample_ = 0;
  std::chrono::nanoseconds last_sample_at_{};
  std::map<unsigned, double> shares_;
};

}  // namespace gpuward::probe::nvidia
