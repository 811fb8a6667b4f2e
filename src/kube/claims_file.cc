#include "kube/claims_file.h"

#include <algorithm>

#include "base/file.h"
#include "base/time.h"

namespace gpuward::kube {

Result<> ClaimsFile::Keep(const Holdings& holdings, std::chrono::nanoseconds as_of) {
  if (as_of.count() == 0) return {};  // Those of the run before are better than none.
  snapshot::PodClaims set{.boot_id = BootId(), .written_at = as_of};
  for (const Holding& holding : holdings.all) {
    if (holding.presumed) continue;
    const Unit& unit = holding.unit;
    snapshot::PodClaim claim{unit.gpu->identity.uuid,
                             {holding.pod, unit.partition ? unit.Uuid() : holding.former,
                              holding.memory_bytes, holding.utilization_ratio}};
    if (std::ranges::count(set.claims, claim) == 0) set.claims.push_back(std::move(claim));
  }
  if (written_ && written_->claims == set.claims &&
      as_of - written_->written_at < snapshot::PodClaims::kLife / 5)
    return {};
  TRY(ReplaceFile(path_, snapshot::Encode(set), 0644));
  written_ = std::move(set);
  return {};
}

}  // namespace gpuward::kube
