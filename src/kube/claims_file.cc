#include "kube/claims_file.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/time/clock.h"

namespace gpuward::kube {

Result<> ClaimsFile::Keep(const Holdings& holdings, std::chrono::nanoseconds as_of) {
  if (as_of.count() == 0) return {};  // Those of the run before are better than none.
  wire::PodClaims set{.boot_id = BootId(), .written_at = as_of};
  for (const Holding& holding : holdings.all) {
    if (holding.presumed) continue;
    const Unit& unit = holding.unit;
    wire::PodClaim claim{unit.gpu->identity.uuid,
                         {holding.pod, unit.partition ? unit.Uuid() : holding.former,
                          holding.memory_bytes, holding.utilization_ratio}};
    if (std::ranges::count(set.claims, claim) == 0) set.claims.push_back(std::move(claim));
  }
  if (written_ && written_->claims == set.claims &&
      as_of - written_->written_at < wire::PodClaims::kLife / 5)
    return {};
  TRY(ReplaceFile(path_, wire::Encode(set), 0644));
  written_ = std::move(set);
  return {};
}

}  // namespace gpuward::kube
