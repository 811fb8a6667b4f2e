#include "agent/jobs/over_share_monitor.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "model/event.h"

namespace gpuward::agent {
namespace {

constexpr double kMebibyte = 1 << 20;

std::string NameOf(const Owner& pod) {
  return fmt::format("{}/{}/{}", pod.pod_namespace, pod.pod_name, pod.container_name);
}

}  // namespace

void OverShareMonitor::Annotate(Node& node) {
  std::map<std::string, ClaimState> before = std::exchange(states_, {});
  for (Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      if (!claim.memory_bytes && !claim.utilization_ratio) continue;
      const std::string code = fmt::format("{}{}", kOverShareCodePrefix, NameOf(claim.owner));
      const std::string key = gpu.identity.uuid + claim.partition_uuid + code;
      ClaimState& state = states_[key] = before[key];
      Check(gpu, claim, node.taken_at, state);
      if (node.taken_at >= state.clears_at ||
          std::ranges::count(gpu.notices, code, &HealthReason::code) > 0)
        continue;
      AddReason(gpu, {.code = code,
                      .message = state.message,
                      .action = "give the container a larger share, or stop it",
                      .severity = Health::kOk});
    }
  }
}

void OverShareMonitor::Check(const Gpu& gpu, const Claim& claim, std::chrono::nanoseconds now,
                             ClaimState& state) {
  double memory = 0;
  double utilization = 0;
  for (const Process& process : gpu.sample.processes) {
    const auto is_claimant = [&](const Owner& owner) { return owner.IsSameAs(claim.owner); };
    if (process.partition_uuid != claim.partition_uuid ||
        std::ranges::none_of(process.owners, is_claimant))
      continue;
    memory += process.memory_used_bytes.value_or(0);
    utilization += process.utilization_ratio.value_or(0);
  }
  const bool busy =
      claim.utilization_ratio && utilization > *claim.utilization_ratio + kUtilizationMargin;
  state.busy_since = busy ? std::optional(state.busy_since.value_or(now)) : std::nullopt;

  if (claim.memory_bytes && memory > *claim.memory_bytes) {
    state.message =
        fmt::format("container {} has used {:.0f} MiB, and its share is {:.0f} MiB",
                    NameOf(claim.owner), memory / kMebibyte, *claim.memory_bytes / kMebibyte);
  } else if (busy && now - *state.busy_since >= kMinExcessDuration) {
    state.message =
        fmt::format("container {} has kept the GPU {:.0f}% busy, and its share is {:.0f}%",
                    NameOf(claim.owner), 100 * utilization, 100 * *claim.utilization_ratio);
  } else {
    return;
  }
  state.clears_at = now + kClearNoticeAfter;
}

}  // namespace gpuward::agent
