#include "kube/planning/collect_allocations.h"

#include <algorithm>

#include "kube/planning/device_survey.h"
#include "kube/vendors/vendor_support.h"

namespace gpuward::kube {
namespace {

constexpr double kMebibyte = 1 << 20;

std::optional<DeviceRef> FindByDraName(const Node& node, std::string_view dra_name) {
  for (const Gpu& gpu : node.gpus) {
    for (const DeviceRef& device : PartitionsAndGpu(gpu)) {
      if (DraNameOf(device) == dra_name) return device;
    }
  }
  return std::nullopt;
}

void AddShares(const volcano::VgpuPod& pod, const Node& node, const ReofferGuard& guard,
               const config::VolcanoPolicy& policy, PodAllocations& allocations) {
  for (const auto& [container, shares] : pod.VgpuRequests(policy)) {
    if (!shares || container->kind != volcano::PodContainer::Kind::kApp) continue;
    for (const volcano::VgpuShare& share : *shares) {
      const Gpu* gpu = FindGpu(node.gpus, share.uuid);
      if (!gpu) continue;
      PodAllocation& allocation = allocations.all.emplace_back(
          PodAllocation{pod.owner, std::string(kVolcanoResource), share.uuid, {gpu}});
      allocation.pod.container_name = container->name;
      const int factor = guard.MemoryFactorOf(*gpu).value_or(policy.memory_factor);
      if (share.memory_units > 0)
        allocation.memory_bytes = static_cast<double>(share.memory_units * factor) * kMebibyte;
      if (share.cores > 0) allocation.utilization_ratio = static_cast<double>(share.cores) / 100;
    }
  }
}

/// Kubelet's ID for a vGPU does not say which GPU the pod has. If the pod's annotation is not
/// known, the pod is presumed to hold every GPU that Volcano can share.
void AddPresumedVgpus(const messages::HeldDevice& held, const Node& node,
                      PodAllocations& allocations) {
  const auto explains = [&](const PodAllocation& other) {
    return other.resource == kVolcanoResource && other.pod.IsSameAs(held.pod);
  };
  if (std::ranges::any_of(allocations.all, explains)) return;
  for (const Gpu& gpu : node.gpus) {
    if (SupportFor(gpu.vendor).has_volcano_vgpus)
      allocations.all.push_back({.pod = held.pod,
                                 .resource = std::string(kVolcanoResource),
                                 .device_id = "a vGPU",
                                 .device = {&gpu},
                                 .presumed = true});
  }
}

/// A claim holds its devices from when it is prepared, before kubelet lists a container with it.
void AddClaim(const dra::PreparedClaim& claim, const Node& node, PodAllocations& allocations) {
  for (const dra::AllocatedDevice& allocated : claim.devices) {
    bool listed = false;
    for (PodAllocation& allocation : allocations.all) {
      if (allocation.claim != claim.name || allocation.device_id != allocated.device) continue;
      listed = true;
      allocation.presumed = allocated.admin;
      if (allocated.memory_bytes)
        allocation.memory_bytes = allocation.memory_bytes.value_or(0) + *allocated.memory_bytes;
    }
    const std::optional<DeviceRef> device =
        listed ? std::nullopt : FindByDraName(node, allocated.device);
    if (!device) continue;
    const std::size_t slash = claim.name.find('/');
    const Owner owner{OwnerKind::kPod, "", claim.name.substr(0, slash),
                      "with the claim " + claim.name.substr(slash + 1)};
    allocations.all.push_back({.pod = owner,
                               .resource = std::string(kDraResource),
                               .device_id = allocated.device,
                               .device = *device,
                               .presumed = true,
                               .claim = claim.name});
  }
}

}  // namespace

PodAllocations CollectAllocations(const AllocationSources& sources, const Node& node,
                                  const DeviceFilesByUuid& files_by_uuid, const ReofferGuard& guard,
                                  const config::VolcanoPolicy& policy) {
  const PodListing& listing = sources.kubelet;
  PodAllocations allocations{.complete_at = listing.complete_at, .unknown = listing.never_answered};
  for (const auto& [arrival, pod] : sources.volcano.entries) {
    if (pod->bind_phase != "failed") AddShares(*pod, node, guard, policy, allocations);
  }
  for (const messages::HeldDevice& held : listing.held) {
    if (held.resource == policy.count_name) {
      AddPresumedVgpus(held, node, allocations);
      continue;
    }
    const std::optional<DeviceRef> device = held.claim.empty()
                                                ? FindDeviceById(node, files_by_uuid, held.id)
                                                : FindByDraName(node, held.id);
    PodAllocation allocation{.pod = held.pod,
                             .resource = held.resource,
                             .device_id = held.id,
                             .device = device.value_or(DeviceRef{}),
                             .claim = held.claim};
    if (device || guard.ResolveDeletedPartition(node, allocation))
      allocations.all.push_back(std::move(allocation));
  }
  for (const auto& [uid, claim] : sources.dra) AddClaim(claim, node, allocations);
  return allocations;
}

}  // namespace gpuward::kube
