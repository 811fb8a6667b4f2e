// Decides whether gpuward wants a node drained, and words the reason for the scheduler. The agent
// and the schedulers' hooks both decide here, so that neither undoes what the other has done. These
// functions do no I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/node.h"

namespace gpuward {

/// Every reason starts with this prefix, by which gpuward recognises its own drains.
inline constexpr std::string_view kDrainReasonPrefix = "gpuward: ";

/// This cause is listed last, so a reason that starts with it has no other cause.
inline constexpr std::string_view kOperatorCause = "drained by an operator";

/// Returns "cause: detail", or the cause alone if the detail is empty.
std::string WithDetail(std::string_view cause, const std::string& detail);

/// Whether the scheduler has said that it starts no job on the node.
constexpr bool IsDrainedAtScheduler(const DrainStatus& drain) {
  return drain.state == SchedulerState::kDrainedByGpuward ||
         drain.state == SchedulerState::kDrainedByOthers;
}

/// Whether a person has taken the node out at the scheduler. Slurm also does that by itself, and
/// often because of the very fault that gpuward has found.
bool IsDrainedByAdministrator(const DrainStatus& drain);

/// Whether the scheduler has a drain of gpuward's whose only cause is `gpuward nodes drain`.
bool IsOnlyOperatorsDrain(const DrainStatus& drain);

/// Lists why the node should take no jobs: the repairs that are under way, the node itself and each
/// GPU whose health is `threshold` or worse, and an operator's drain. Health does not count without
/// a `threshold`. Returns an empty string if there is no cause.
std::string DrainReason(const Node& node, std::optional<Health> threshold);

/// Returns the reason for an operator's drain without any other cause, or an empty string.
std::string OperatorsDrainReason(const DrainStatus& drain);

/// Removes the texts that people and the scheduler have written, which can name users and jobs.
void RemoveReasons(DrainStatus& drain);

/// Returns why the absence of faults proves nothing about this node, or an empty string.
std::string WhyHealthIsUnknown(const Node& node);

/// Returns the reason with which the agent drains the node, an empty string if it lifts gpuward's
/// drain, or no value if it leaves the node as it is.
///
/// A fault alone keeps a drain but starts none, since a site chooses that by installing the hooks.
/// `withdraws_gpus` says that a bad GPU gets no jobs even while its node does.
std::optional<std::string> DrainWantedByAgent(const Node& node, bool withdraws_gpus);

/// Returns "Slurm", "Kubernetes" or "TORQUE".
std::string_view DisplayName(Scheduler scheduler);

}  // namespace gpuward
