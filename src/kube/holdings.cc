#include "kube/holdings.h"

#include <algorithm>

namespace gpuward::kube {
namespace {

constexpr double kMebibyte = 1 << 20;

std::optional<Unit> UnitNamed(const Node& node, std::string_view dra_name) {
  for (const Gpu& gpu : node.gpus) {
    for (const Unit& unit : UnitsOf(gpu)) {
      if (unit.DraName() == dra_name) return unit;
    }
  }
  return std::nullopt;
}

void AddShares(const volcano::Pod& pod, const Node& node, const Tenure& tenure,
               const config::VolcanoPolicy& policy, Holdings& holdings) {
  for (const auto& [container, shares] : pod.Demands(policy)) {
    if (!shares || container->kind != volcano::Container::Kind::kApp) continue;
    for (const volcano::Share& share : *shares) {
      const Gpu* gpu = FindGpu(node.gpus, share.uuid);
      if (!gpu) continue;
      Holding& holding = holdings.all.emplace_back(
          Holding{pod.owner, std::string(kVolcanoResource), share.uuid, {gpu}});
      holding.pod.container_name = container->name;
      const int factor = tenure.MemoryFactorOf(*gpu).value_or(policy.memory_factor);
      if (share.memory_units > 0)
        holding.memory_bytes = static_cast<double>(share.memory_units * factor) * kMebibyte;
      if (share.cores > 0) holding.utilization_ratio = static_cast<double>(share.cores) / 100;
    }
  }
}

/// Kubelet's ID says nothing of the GPU. If the pod's annotation is not known, it may have any.
void AddUnexplained(const messages::HeldDevice& device, const Node& node, Holdings& holdings) {
  const auto explains = [&](const Holding& h) {
    return h.resource == kVolcanoResource && h.pod.IsSameAs(device.pod);
  };
  if (std::ranges::any_of(holdings.all, explains)) return;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.vendor == Vendor::kNvidia)
      holdings.all.push_back({.pod = device.pod,
                              .resource = std::string(kVolcanoResource),
                              .device_id = "a vGPU",
                              .unit = {&gpu},
                              .presumed = true});
  }
}

/// A claim holds its devices from when it is prepared, before kubelet lists a container with it.
void AddClaim(const dra::Prepared& claim, const Node& node, Holdings& holdings) {
  for (const dra::Allocated& device : claim.devices) {
    bool listed = false;
    for (Holding& holding : holdings.all) {
      if (holding.claim != claim.name || holding.device_id != device.device) continue;
      listed = true;
      holding.presumed = device.admin;
      if (device.memory_bytes)
        holding.memory_bytes = holding.memory_bytes.value_or(0) + *device.memory_bytes;
    }
    const std::optional<Unit> unit = listed ? std::nullopt : UnitNamed(node, device.device);
    if (!unit) continue;
    const std::size_t slash = claim.name.find('/');
    const Owner owner{OwnerKind::kPod, "", claim.name.substr(0, slash),
                      "with the claim " + claim.name.substr(slash + 1)};
    holdings.all.push_back({.pod = owner,
                            .resource = std::string(kDraResource),
                            .device_id = device.device,
                            .unit = *unit,
                            .presumed = true,
                            .claim = claim.name});
  }
}

}  // namespace

Holdings HoldingsOf(const Witnesses& witnesses, const Node& node, const Kits& kits,
                    const Tenure& tenure, const config::VolcanoPolicy& policy) {
  const PodListing& listing = witnesses.kubelet;
  Holdings holdings{.complete_at = listing.complete_at, .unknown = listing.withheld};
  for (const auto& [arrival, pod] : witnesses.volcano.entries) {
    if (pod->bind_phase != "failed") AddShares(*pod, node, tenure, policy, holdings);
  }
  for (const messages::HeldDevice& device : listing.held) {
    if (device.resource == policy.count_name) {
      AddUnexplained(device, node, holdings);
      continue;
    }
    const std::optional<Unit> unit =
        device.claim.empty() ? UnitWithId(node, kits, device.id) : UnitNamed(node, device.id);
    Holding holding{.pod = device.pod,
                    .resource = device.resource,
                    .device_id = device.id,
                    .unit = unit.value_or(Unit{}),
                    .claim = device.claim};
    if (unit || tenure.Recall(node, holding)) holdings.all.push_back(std::move(holding));
  }
  for (const auto& [uid, claim] : witnesses.dra) AddClaim(claim, node, holdings);
  return holdings;
}

}  // namespace gpuward::kube
