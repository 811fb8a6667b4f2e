#include "kube/planning/pod_claims_writer.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/time/clock.h"

namespace gpuward::kube {

std::vector<wire::PodClaim> ClaimsOf(const PodAllocations& allocations) {
  std::vector<wire::PodClaim> claims;
  for (const PodAllocation& allocation : allocations.all) {
    if (allocation.presumed) continue;
    const DeviceRef& device = allocation.device;
    wire::PodClaim claim{
        device.gpu->identity.uuid,
        {allocation.pod, device.partition ? device.Uuid() : allocation.deleted_partition,
         allocation.memory_bytes, allocation.utilization_ratio}};
    if (std::ranges::count(claims, claim) == 0) claims.push_back(std::move(claim));
  }
  return claims;
}

Result<> PodClaimsWriter::Write(std::vector<wire::PodClaim> claims,
                                std::chrono::nanoseconds as_of) {
  // Until kubelet answers, the previous run's claims are better than none.
  if (as_of.count() == 0) return {};
  wire::PodClaims set{.boot_id = BootId(), .written_at = as_of, .claims = std::move(claims)};
  if (written_ && written_->claims == set.claims &&
      as_of - written_->written_at < wire::PodClaims::kMaxAge / 5)
    return {};
  TRY(ReplaceFile(path_, wire::Encode(set), 0644));
  written_ = std::move(set);
  return {};
}

}  // namespace gpuward::kube
