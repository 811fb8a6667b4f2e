// Whether a node is drained, which means that its scheduler starts no new job on it. These are
// plain values. Stored records hold the numbers of these enums, so add new values only at the end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/enum_names.h"

namespace gpuward {

enum class Scheduler : std::uint8_t { kNone, kSlurm, kKubernetes, kTorque };
constexpr auto EnumNamesOf(Scheduler) { return NameList("none", "slurm", "kubernetes", "torque"); }

/// What the scheduler has last said about the node.
enum class SchedulerState : std::uint8_t {
  kUnknown,
  kInService,
  kDrainedByGpuward,
  kDrainedByOthers,  ///< An administrator or the scheduler itself has taken the node out.
};
constexpr auto EnumNamesOf(SchedulerState) {
  return NameList("unknown", "in_service", "drained_by_gpuward", "drained_by_others");
}

struct DrainStatus {
  bool by_operator = false;  ///< `gpuward nodes drain` is in force.
  std::string operator_reason = {};
  Scheduler scheduler = Scheduler::kNone;  ///< It is `kNone` if the node shows no scheduler.
  SchedulerState state = SchedulerState::kUnknown;
  std::string scheduler_reason = {};  ///< The scheduler's own text for a drain.
  /// Whether the scheduler still runs any job on the node, with or without GPUs. It is empty if
  /// the scheduler does not say.
  std::optional<bool> has_jobs = {};
  std::string problem = {};  ///< Why the scheduler cannot be asked, or refuses. Empty if it works.

  bool operator==(const DrainStatus&) const = default;
};

}  // namespace gpuward
