// Writes the file that tells the agent which pods hold which GPUs. It is for one thread at a time.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "config/kube.h"
#include "kube/offer/reoffer_guard.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

/// Returns the allocations as the agent's claims, which are not ResourceClaims.
std::vector<wire::PodClaim> ClaimsOf(const PodAllocations& allocations,
                                     const config::KubePolicy& policy);

class PodClaimsWriter {
 public:
  explicit PodClaimsWriter(std::string path) : path_(std::move(path)) {}

  /// Writes the claims if they have changed or will soon expire. `as_of` is the time since boot at
  /// which kubelet last listed its pods. The agent drops the claims if that time stops advancing.
  Result<> Write(std::vector<wire::PodClaim> claims, std::chrono::nanoseconds as_of);

 private:
  std::string path_;
  std::optional<wire::PodClaims> written_;
};

}  // namespace gpuward::kube
