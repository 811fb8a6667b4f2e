#include "agent/enforcement/share_rules.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "model/allocation.h"

namespace gpuward::agent {
namespace {

constexpr double kMebibyte = 1 << 20;

struct MemoryUse {
  double bytes = 0;
  const Owner* container = nullptr;  // Unlike the claim's owner, it always has the pod's UID.
};

/// A process whose memory is not known counts as using none.
MemoryUse UseOf(const Claim& claim, const Gpu& gpu) {
  MemoryUse use;
  for (const Process& process : gpu.sample.processes) {
    const auto owner = std::ranges::find_if(
        process.owners, [&](const Owner& each) { return each.IsSameAs(claim.owner); });
    if (owner == process.owners.end() || !Covers(claim, process.partition_uuid)) continue;
    // The process belongs to an earlier pod of the same name.
    if (!claim.owner.id.empty() && owner->id != claim.owner.id) continue;
    use.bytes += process.memory_used_bytes.value_or(0);
    use.container = &*owner;
  }
  return use;
}

}  // namespace

std::vector<ShareViolation> ShareRules::Advance(const Node& node,
                                                std::span<const wire::PodClaim> claims) {
  auto earlier = std::exchange(over_since_, {});
  if (node.taken_at - std::exchange(last_round_at_, node.taken_at) > node.max_age) earlier.clear();

  std::vector<ShareViolation> violations;
  for (const wire::PodClaim& share : claims) {
    const Gpu* gpu = share.eviction_limit_bytes ? FindGpu(node.gpus, share.gpu_uuid) : nullptr;
    if (!gpu) continue;
    const MemoryUse use = UseOf(share.claim, *gpu);
    if (!use.container || use.bytes <= *share.eviction_limit_bytes) continue;

    const Owner& container = *use.container;
    const std::string key = fmt::format("{} {} {} {}", share.gpu_uuid, share.claim.partition_uuid,
                                        container.id, container.container_name);
    const auto since = earlier.try_emplace(key, gpu->sample.read_at).first->second;
    over_since_[key] = since;
    if (gpu->sample.read_at - since < kEvictAfter) continue;
    violations.push_back(
        {{.name = HolderNameOfPod(container),
          .owner = container,
          .devices = {{share.gpu_uuid, gpu->index, share.claim.partition_uuid, true}}},
         fmt::format("container {} uses {:.0f} MiB of {}, and has been over its share of {:.0f} "
                     "MiB for at least {} s",
                     container.container_name, std::ceil(use.bytes / kMebibyte), DisplayName(*gpu),
                     std::floor(*share.eviction_limit_bytes / kMebibyte), kEvictAfter.count())});
  }
  return violations;
}

}  // namespace gpuward::agent
