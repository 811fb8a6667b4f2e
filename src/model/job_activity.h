// What each of a job's GPUs has been doing for the last few minutes, in a few numbers. The rules
// that compare a job's GPUs read nothing else, so they run unchanged on a node and on the fleet's
// server. Stored records hold the numbers of these enums, so add new values only at the end.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "model/diagnosis.h"

namespace gpuward {

enum class WorkState : std::uint8_t {
  kUnknown,  ///< The readings are missing.
  kUnused,   ///< The job has no process on the GPU.
  kWorking,
  kSpinning,  ///< A kernel runs but computes nothing, as when it waits for another rank.
  kStopped,   ///< No kernel runs, and the job still holds memory.
};
constexpr auto EnumNamesOf(WorkState) {
  return NameList("unknown", "unused", "working", "spinning", "stopped");
}

/// A time in which a GPU has done no work. A missing mean is NaN.
struct GpuStall {
  WallTime since = {};
  /// The GPU had worked steadily for minutes, and had never come back from so long a pause.
  bool followed_steady_work = false;
  float utilization = NAN;
  float sm_active = NAN;
  bool has_link_reading = false;
};

/// A GPU's means over a time in which it was working. A missing mean is NaN.
struct GpuLoad {
  float utilization = NAN;  ///< The mean of the part of that time in which it was highest.
  float sm_active = NAN;
  float clock_hertz = NAN;  ///< The mean of the part of that time in which it was highest.
  float max_clock_hertz = NAN;
  float power_watts = NAN;
  float temperature = NAN;
  // These four are the shares of the time for which each condition held.
  float power_throttled = NAN;
  float thermal_throttled = NAN;
  float link_degraded = NAN;
  float neighbour_active = NAN;  ///< Somebody else's process was working on the same GPU.
  /// The SM activity, or else the utilization, when the job had first settled into steady work.
  float settled_load = NAN;
};

struct GpuActivity {
  JobGpu gpu = {};
  WorkState state = WorkState::kUnknown;
  /// Set if the job has used the GPU, and it does no work or has stopped giving readings.
  std::optional<GpuStall> stall = {};
  std::optional<GpuLoad> load = {};  ///< Set if the GPU has been working lately.
};

/// One node's part of a running job.
struct JobActivity {
  /// The limit on the GPUs of all the jobs in one node's report. A job without any counts as one.
  static constexpr std::size_t kMaxGpusInReport = 512;

  /// The parts of one job have the same group on all nodes. It is empty for a job that is not
  /// compared across nodes.
  std::string group = {};
  std::int64_t serial = 0;  ///< The job's serial number on its node.
  std::string id = {};      ///< The job's ID, or for a pod its namespace and name.
  WallTime time = {};       ///< The time of the latest readings.
  /// How long a stall or a difference between GPUs must last before it is diagnosed.
  std::chrono::nanoseconds min_duration{};
  /// When the job's processes last showed progress outside the GPUs, such as writing a checkpoint.
  WallTime host_progress_at = {};
  std::vector<GpuActivity> gpus = {};
  std::vector<DiagnosisCode> raised = {};  ///< Which of `kLiveDiagnoses` hold now.
};

/// What the fleet's server has concluded from all the parts of a job that runs on several nodes.
struct JobVerdict {
  std::int64_t serial = 0;  ///< The job's serial number on the node that gets the verdict.
  std::vector<Diagnosis> diagnoses = {};

  bool operator==(const JobVerdict&) const = default;
};

}  // namespace gpuward
