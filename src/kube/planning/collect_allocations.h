// Works out which pods hold which devices, from what kubelet, Volcano and DRA each know.
#pragma once

#include "kube/dra/prepared_claims.h"
#include "kube/host/device_files.h"
#include "kube/offer/reoffer_guard.h"
#include "kube/plugin/pod_listing.h"
#include "kube/volcano/cluster_cache.h"

namespace gpuward::kube {

/// What kubelet, Volcano's pod annotations and the prepared DRA claims each say.
struct AllocationSources {
  const PodListing& kubelet;
  WatchCache<volcano::VgpuPod>::View volcano = {};  ///< It is empty unless Volcano mode is on.
  dra::PreparedClaims::Claims dra = {};             ///< It is empty unless DRA mode is on.
};

PodAllocations CollectAllocations(const AllocationSources& sources, const Node& node,
                                  const DeviceFilesByUuid& files_by_uuid, const ReofferGuard& guard,
                                  const config::VolcanoPolicy& policy);

}  // namespace gpuward::kube
