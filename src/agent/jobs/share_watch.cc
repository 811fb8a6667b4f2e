#include "agent/jobs/share_watch.h"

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

void ShareWatch::Annotate(Node& node) {
  std::map<std::string, Standing> before = std::exchange(standings_, {});
  for (Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      if (!claim.memory_bytes && !claim.utilization_ratio) continue;
      const std::string code = fmt::format("{}{}", kOverShareCode, NameOf(claim.owner));
      const std::string key = gpu.identity.uuid + claim.partition_uuid + code;
      Standing& standing = standings_[key] = before[key];
      Examine(gpu, claim, node.taken_at, standing);
      if (node.taken_at >= standing.passes_at ||
          std::ranges::count(gpu.notices, code, &HealthReason::code) > 0)
        continue;
      AddReason(gpu, {.code = code,
                      .message = standing.message,
                      .action = "give it a larger share, or stop it",
                      .severity = Health::kOk});
    }
  }
}

void ShareWatch::Examine(const Gpu& gpu, const Claim& claim, std::chrono::nanoseconds now,
                         Standing& standing) {
  double memory = 0;
  double utilization = 0;
  for (const Process& process : gpu.sample.processes) {
    const auto its = [&](const Owner& owner) { return owner.IsSameAs(claim.owner); };
    if (process.partition_uuid != claim.partition_uuid || std::ranges::none_of(process.owners, its))
      continue;
    memory += process.memory_used_bytes.value_or(0);
    utilization += process.utilization_ratio.value_or(0);
  }
  const bool busy =
      claim.utilization_ratio && utilization > *claim.utilization_ratio + kUtilizationMargin;
  standing.busy_since = busy ? std::optional(standing.busy_since.value_or(now)) : std::nullopt;

  if (claim.memory_bytes && memory > *claim.memory_bytes) {
    standing.message =
        fmt::format("container {} has used {:.0f} MiB, and its share is {:.0f} MiB",
                    NameOf(claim.owner), memory / kMebibyte, *claim.memory_bytes / kMebibyte);
  } else if (busy && now - *standing.busy_since >= kTimeOverUtilization) {
    standing.message =
        fmt::format("container {} has kept it {:.0f}% busy, and its share is {:.0f}%",
                    NameOf(claim.owner), 100 * utilization, 100 * *claim.utilization_ratio);
  } else {
    return;
  }
  standing.passes_at = now + kTimeToPass;
}

}  // namespace gpuward::agent
