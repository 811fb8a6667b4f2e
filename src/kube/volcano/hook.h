// HAMi-core, the library that holds a container to its share. Its directory has the same path here
// as on the host.
#pragma once

#include <set>
#include <span>
#include <string>

#include "base/error.h"
#include "kube/offer/offer.h"
#include "kube/volcano/pod.h"

namespace gpuward::kube::volcano {

/// Whether it is there, unless it is not wanted.
Result<> CheckHook(const config::VolcanoPolicy& policy);

/// The container's limits, and where they are enforced, the library and its directories. Those are
/// made if need be, and never emptied.
Result<Grant> LimitsFor(const Pod& pod, const Container& container, std::span<const Share> shares,
                        const config::VolcanoPolicy& policy);

/// Removes the directories of all pods but these, unless they were made only just now.
void SweepDirectories(const config::VolcanoPolicy& policy, const std::set<std::string>& uids);

}  // namespace gpuward::kube::volcano
