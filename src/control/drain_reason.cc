#include "control/drain_reason.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward {
namespace {

// The reasons that Slurm itself writes begin with these words.
constexpr auto kSlurmsOwnReasons =
    NameList("Not responding", "Node unexpectedly rebooted", "Kill task failed", "Prolog error",
             "Epilog error", "batch job complete failure", "Duplicate jobid", "gres/",
             "Low RealMemory", "Low socket", "Low CPUs", "Low TmpDisk", "reboot timed out");

std::string JoinCauses(const std::vector<std::string>& causes) {
  constexpr std::size_t kMaxLength = 200;
  if (causes.empty()) return {};
  std::string reason =
      TruncateToWidth(Printable(std::string(kDrainReasonPrefix) + Join(causes, "; ")), kMaxLength);
  // The reason must read back unchanged from Slurm, which strips a final quote and outer spaces.
  std::erase(reason, '"');
  return std::string(Trim(reason));
}

bool IsUnderRepair(const Gpu& gpu, const Node& node) {
  return std::ranges::any_of(node.repairs, [&](const Repair& repair) {
    return repair.IsUnderWay() && repair.uuid == gpu.identity.uuid;
  });
}

void AddFaults(const Node& node, Health threshold, std::vector<std::string>& causes) {
  if (const HealthReason* own = WorstFinding(node.findings); own && own->severity >= threshold)
    causes.push_back(fmt::format("node {}: {}", EnumName(own->severity), own->message));
  for (const Gpu& gpu : node.gpus) {
    if (gpu.health < threshold || gpu.reasons.empty() || IsUnderRepair(gpu, node)) continue;
    causes.push_back(
        fmt::format("{} {}: {}", DisplayName(gpu), EnumName(gpu.health),
                    std::ranges::max(gpu.reasons, {}, &HealthReason::severity).message));
  }
}

bool HasUnrepairedGpu(const Node& node) {
  return std::ranges::any_of(node.gpus,
                             [](const Gpu& gpu) { return HasReason(gpu, kNotRepairedCode); });
}

}  // namespace

std::string WithDetail(std::string_view cause, const std::string& detail) {
  return fmt::format("{}{}{}", cause, detail.empty() ? "" : ": ", detail);
}

bool IsDrainedByAdministrator(const DrainStatus& drain) {
  if (drain.state != SchedulerState::kDrainedByOthers) return false;
  const auto begins_with = [&](std::string_view words) {
    return drain.scheduler_reason.starts_with(words);
  };
  // A node that goes down while gpuward has it drained keeps gpuward's reason.
  return drain.scheduler != Scheduler::kSlurm ||
         !(begins_with(kDrainReasonPrefix) || std::ranges::any_of(kSlurmsOwnReasons, begins_with));
}

bool IsOnlyOperatorsDrain(const DrainStatus& drain) {
  return drain.state == SchedulerState::kDrainedByGpuward &&
         drain.scheduler_reason.starts_with(
             fmt::format("{}{}", kDrainReasonPrefix, kOperatorCause));
}

std::string DrainReason(const Node& node, std::optional<Health> threshold) {
  std::vector<std::string> causes;
  for (const Repair& repair : node.repairs) {
    if (!repair.IsUnderWay()) continue;
    const std::string name = repair.index ? fmt::format("GPU {}", *repair.index) : repair.uuid;
    causes.push_back(WithDetail(name + " is being repaired", repair.cause));
  }
  if (threshold) AddFaults(node, *threshold, causes);
  if (node.drain.by_operator)
    causes.push_back(WithDetail(kOperatorCause, node.drain.operator_reason));
  return JoinCauses(causes);
}

std::string OperatorsDrainReason(const DrainStatus& drain) {
  return drain.by_operator ? JoinCauses({WithDetail(kOperatorCause, drain.operator_reason)}) : "";
}

void RemoveReasons(DrainStatus& drain) {
  drain.operator_reason.clear();
  drain.scheduler_reason.clear();
  drain.problem.clear();
}

std::string WhyHealthIsUnknown(const Node& node) {
  if (node.gpus.empty()) return "no GPU is known, so the node is left as it is";
  if (node.agent.store_error.empty()) return {};
  return "the node is left as it is, since faults may have been forgotten: " +
         node.agent.store_error;
}

std::optional<std::string> DrainWantedByAgent(const Node& node, bool withdraws_gpus) {
  if (!node.ready) return std::nullopt;
  std::string reason =
      DrainReason(node, withdraws_gpus ? std::nullopt : std::optional(Health::kFailed));
  const bool is_ours = node.drain.state == SchedulerState::kDrainedByGpuward;
  if (!reason.empty()) {
    const bool starts = !DrainReason(node, std::nullopt).empty() || HasUnrepairedGpu(node);
    return starts || is_ours ? std::optional(std::move(reason)) : std::nullopt;
  }
  if (!is_ours) return std::nullopt;
  if (IsOnlyOperatorsDrain(node.drain)) return "";
  // A hook with `--drain-on warning` would only drain the node again.
  const bool is_for_warning = node.drain.scheduler_reason.contains(" warning: ") &&
                              !DrainReason(node, Health::kWarning).empty();
  if (is_for_warning || !WhyHealthIsUnknown(node).empty()) return std::nullopt;
  return "";
}

std::string_view DisplayName(Scheduler scheduler) {
  constexpr auto kNames = NameList("no scheduler", "Slurm", "Kubernetes", "TORQUE");
  return kNames.at(static_cast<std::size_t>(scheduler));
}

}  // namespace gpuward
