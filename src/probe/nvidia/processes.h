// Lists the processes on a GPU or on a MIG instance. Only the GPU's own thread may use these
// classes.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <vector>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Merges NVML's compute, graphics and MPS lists by PID. Reading the graphics list can take
/// milliseconds, so the graphics and MPS lists are read only at the slow pace.
class ProcessLists {
 public:
  /// Returns the processes, sorted by PID. Also sets `running_processes` to their number, or to the
  /// reason why they cannot be listed.
  std::vector<Process> Read(const NvmlLibrary& nvml, Device device, const RoundPlan& round,
                            Readings& readings);

  /// Lists the processes for a fast sample, without setting any reading.
  std::vector<Process> ReadBetweenRounds(const NvmlLibrary& nvml, Device device,
                                         const RoundPlan& round) {
    Readings unwanted;
    return Read(nvml, device, round, unwanted);
  }

 private:
  std::array<std::optional<NvmlResult<std::vector<ProcessInfo>>>, kEnumNames<ContextKind>.size()>
      lists_;
};

/// Reads each process's utilization. NVML does not report it under MIG.
class ProcessUtilization {
 public:
  void Fill(const NvmlLibrary& nvml, Device device, std::chrono::nanoseconds now,
            std::vector<Process>& processes);

 private:
  Uint64 newest_sample_ = 0;
  std::chrono::nanoseconds last_sample_at_{};
  std::chrono::nanoseconds retry_at_{};       // A GPU that lacks the call is not asked before this.
  std::map<unsigned, ProcessSample> shares_;  // The key is the PID.
};

}  // namespace gpuward::probe::nvidia
