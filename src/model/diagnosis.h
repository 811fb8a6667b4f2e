// What gpuward concludes about a job from its readings, such as that it is stuck. A diagnosis is
// about the job's work and never changes a GPU's health. usage/diagnosis/ has the rules. Stored
// records hold the numbers of these enums, so add new values only at the end of an enum.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

/// The codes are in the order of their importance.
enum class DiagnosisCode : std::uint8_t {
  kStuck,
  kStraggler,
  kMemoryGrowing,
  kInputBound,
  kUnusedGpu,
  kNearMemoryLimit,
  kThrottled,
  kWouldFitSmaller,
};
constexpr auto EnumNamesOf(DiagnosisCode) {
  return NameList("stuck", "straggler", "memory_growing", "input_bound", "unused_gpu",
                  "near_memory_limit", "throttled", "would_fit_smaller");
}

/// The diagnoses that are raised as events and metrics while a job runs.
inline constexpr std::array kLiveDiagnoses{DiagnosisCode::kStuck, DiagnosisCode::kStraggler};

/// One of a job's GPUs or partitions.
struct JobGpu {
  std::string uuid = {};  ///< The UUID of the whole GPU.
  std::optional<int> index = {};
  std::optional<int> rank = {};  ///< The rank of the job's process on it, if that is known.
  std::string node = {};         ///< Empty unless the job was judged across several nodes.
  // These two are set only for a partition.
  std::string partition_uuid = {};
  std::optional<int> gpu_instance = {};

  bool operator==(const JobGpu&) const = default;
};

struct Diagnosis {
  static constexpr std::size_t kMaxGpus = 16;

  DiagnosisCode code = DiagnosisCode::kStuck;
  WallTime start = {};
  WallTime end = {};
  bool ongoing = false;  ///< It still held at `end`, which is the time of the latest readings.
  /// The GPUs that it singles out, with the worst first. The list is empty if it singles out none.
  std::vector<JobGpu> gpus = {};
  std::string evidence = {};  ///< A clause that says what the readings show, without the times.
  std::string advice = {};    ///< A clause that says what to try.
  /// How marked the evidence is. It compares only diagnoses that have the same code.
  double weight = 0;
  std::optional<WallTime> runs_out_at = {};  ///< When the memory would be full at this rate.
  bool is_across_nodes = false;  ///< The fleet's server found it, from all the job's nodes.

  bool operator==(const Diagnosis&) const = default;
};

/// Readings whose absence keeps some of the rules from being checked.
enum class MissingEvidence : std::uint8_t { kUtilization, kSmActivity, kCpuUse };
constexpr auto EnumNamesOf(MissingEvidence) {
  return NameList("utilization", "sm_activity", "cpu_use");
}

/// All that the rules have found in one job on one node.
struct JobDiagnoses {
  std::vector<Diagnosis> found = {};
  /// How much of the job's time the rules have seen. It is 0 for a job of an earlier release.
  double examined_seconds = 0;
  double required_seconds = 0;  ///< The rules find nothing in a shorter time.
  std::vector<MissingEvidence> missing = {};
};

}  // namespace gpuward
