#include "agent/jobs/pod_claims.h"

#include <algorithm>

#include "wire/snapshot/codec.h"

namespace gpuward::agent {

void PodClaimsFile::Annotate(Node& node) {
  if (const FileStamp stamp = ReadFileStamp(path_); std::exchange(stamp_, stamp) != stamp) {
    last_ = wire::DecodePodClaims(ReadFile(path_, wire::kMaxSnapshotBytes).value_or(""))
                .value_or(wire::PodClaims());
  }
  for (const auto& [uuid, claim, workload, eviction_limit] : InForce(node)) {
    const auto gpu =
        std::ranges::find_if(node.gpus, [&](const Gpu& g) { return g.identity.uuid == uuid; });
    if (gpu != node.gpus.end()) gpu->claims.push_back(claim);
  }
}

std::span<const wire::PodClaim> PodClaimsFile::InForce(const Node& node) const {
  if (last_.boot_id != node.boot_id || node.taken_at - last_.written_at > wire::PodClaims::kMaxAge)
    return {};
  return last_.claims;
}

std::string PodClaimsFile::WorkloadOf(const Owner& pod) const {
  const auto found = std::ranges::find_if(last_.claims, [&](const wire::PodClaim& each) {
    const Owner& owner = each.claim.owner;
    return owner.pod_name == pod.pod_name && owner.pod_namespace == pod.pod_namespace;
  });
  return found == last_.claims.end() ? "" : found->workload;
}

}  // namespace gpuward::agent
