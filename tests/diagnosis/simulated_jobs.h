// Labelled GPU jobs, against which the rules for `stuck` and `straggler` are scored.
//
// The jobs are simulated and model-labelled. None was recorded on a GPU, so a score on them is not
// comparable with a score on real jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuward::test {

/// One second of one GPU. A missing reading is NaN.
struct SimulatedReading {
  /// These three are ratios, and `memory_busy` is NVML's memory utilization. While a neighbour
  /// shares the GPU, `utilization` is the job's own and the other two are missing.
  float utilization, sm_active, memory_busy;
  /// Each is the sum of both directions.
  float link_bytes_per_second, pcie_bytes_per_second;
  float clock_hertz, power_watts, temperature, memory_bytes;
  bool power_throttled, thermal_throttled, link_degraded, neighbour_active, has_process;
  /// False in a gap, where every number is missing.
  bool present;
};

struct SimulatedGpu {
  int node, index, rank;
  float max_clock_hertz, memory_total_bytes;
  std::vector<SimulatedReading> readings;
};

/// One second of the job's processes on one node. A missing reading is NaN.
struct SimulatedHostReading {
  float cpu_cores, limit_cores, throttled_ratio, io_wait_ratio;
  /// What the processes read and write, network file systems included.
  float io_bytes_per_second;
};

enum class JobLabel { kSound, kStuck, kStraggler };

struct SimulatedJob {
  std::string kind;
  JobLabel label;
  /// When the fault begins, or 0 in a sound job. A fault lasts to the end, at least 6 minutes
  /// later.
  int onset_seconds;
  /// Empty if no one rank is to blame.
  std::optional<int> culprit_rank;
  /// In the order of their ranks.
  std::vector<SimulatedGpu> gpus;
  /// One list for each node.
  std::vector<std::vector<SimulatedHostReading>> hosts;
};

/// Makes a job of 15 to 30 minutes. The kinds repeat every 32 seeds: half are sound, a quarter are
/// stuck and a quarter have a straggler. Every third seed gives the same mix.
SimulatedJob SimulateJob(std::uint32_t seed);

}  // namespace gpuward::test
