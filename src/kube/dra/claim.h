// Decodes kubelet's references to ResourceClaims, and the API server's ResourceClaim objects. A
// ResourceClaim is a pod's request for devices in Dynamic Resource Allocation (DRA). These are pure
// functions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/formats/yaml.h"
#include "kube/dra/prepared_claims.h"

namespace gpuward::kube::dra {

/// Names a ResourceClaim, as kubelet's requests do.
struct ClaimRef {
  std::string claim_namespace;
  std::string uid;
  std::string name;
};

/// Decodes kubelet's request to prepare claims, or to unprepare them.
Result<std::vector<ClaimRef>> ReadClaimsRequest(std::string_view request);

/// Returns the devices of gpuward's driver in the claim's `object`. Fails unless there is at least
/// one, and all are in this node's `pool`.
Result<PreparedClaim> ReadAllocation(const ClaimRef& claim, const DocumentValue& object,
                                     std::string_view pool);

}  // namespace gpuward::kube::dra
