// Sets a container up for HAMi-core, the library that limits the container to its share of a GPU.
// The library's directory must have the same path in this program's container as on the host.
#pragma once

#include <set>
#include <span>
#include <string>

#include "base/error.h"
#include "kube/offer/offer.h"
#include "kube/volcano/pod.h"

namespace gpuward::kube::volcano {

/// Fails if the policy enforces shares and the library is missing.
Result<> CheckHamiCore(const config::VolcanoPolicy& policy);

/// Returns the variables that state the container's limits. If the policy enforces the limits, it
/// also returns the mounts of the library and its directories. It creates those directories if they
/// are missing, and never empties them.
Result<ContainerEdits> LimitsFor(const VgpuPod& pod, const PodContainer& container,
                                 std::span<const VgpuShare> shares,
                                 const config::VolcanoPolicy& policy);

/// Removes the directories of all pods that are not in `uids`, except directories that were created
/// very recently.
void SweepDirectories(const config::VolcanoPolicy& policy, const std::set<std::string>& uids);

}  // namespace gpuward::kube::volcano
