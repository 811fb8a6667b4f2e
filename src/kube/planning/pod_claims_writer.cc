#include "kube/planning/pod_claims_writer.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {
namespace {

constexpr double kMebibyte = 1 << 20;

/// Returns the memory above which the container's pod is evicted, if there is such a limit. A
/// container can have several shares of one device, which add up.
std::optional<double> EvictionLimitOf(const PodAllocation& share, const PodAllocations& allocations,
                                      const config::KubePolicy& policy) {
  const config::ShareEnforcement enforcement =
      share.resource == kVolcanoResource ? policy.volcano.enforcement : policy.dra_enforcement;
  if (enforcement != config::ShareEnforcement::kEvict || !share.deleted_partition.empty())
    return std::nullopt;
  double limit = 0;
  for (const PodAllocation& other : allocations.all) {
    if (other.device != share.device || other.pod != share.pod) continue;
    if (!other.memory_bytes || other.presumed) return std::nullopt;
    limit += *other.memory_bytes;
  }
  // A share of the whole device has been rounded down to whole MiB.
  const Reading& total = share.device.CurrentReadings()[Metric::kMemoryTotal];
  if (total && limit + kMebibyte > *total) return std::nullopt;
  return limit;
}

}  // namespace

std::vector<wire::PodClaim> ClaimsOf(const PodAllocations& allocations,
                                     const config::KubePolicy& policy) {
  std::vector<wire::PodClaim> claims;
  for (const PodAllocation& allocation : allocations.all) {
    if (allocation.presumed) continue;
    const DeviceRef& device = allocation.device;
    wire::PodClaim claim{
        device.gpu->identity.uuid,
        {allocation.pod, device.partition ? device.Uuid() : allocation.deleted_partition,
         allocation.memory_bytes, allocation.utilization_ratio}};
    claim.eviction_limit_bytes = EvictionLimitOf(allocation, allocations, policy);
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
