// Answers kubelet's calls to prepare and unprepare ResourceClaims. The calls block, and are for one
// thread at a time.
//
// The planner writes the CDI entry of every device before any claim exists. So preparing a claim
// writes no CDI spec, and no spec depends on kubelet repeating a call.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "kube/apiserver/client.h"
#include "kube/dra/claim.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::dra {

class ClaimPreparer {
 public:
  ClaimPreparer(const std::string& kubeconfig, std::string pool,
                std::shared_ptr<PreparedClaims> claims)
      : api_(kubeconfig), pool_(std::move(pool)), claims_(std::move(claims)) {}

  /// Sets the offer in which the claims' devices are looked up. Any thread may call this function.
  /// It must be called before the first `Answer`.
  void Adopt(std::shared_ptr<const Offer> offer) { offer_ = std::move(offer); }

  /// Returns the encoded answer to one call. If one claim fails, its error is part of the answer,
  /// and the other claims are not affected.
  Result<std::string> Answer(std::string_view method, std::string_view request);

 private:
  Result<std::string> Prepare(const ClaimRef& claim);
  Result<PreparedClaim> Fetch(const ClaimRef& claim);

  ApiServerClient api_;
  std::string pool_;
  std::shared_ptr<PreparedClaims> claims_;
  std::atomic<std::shared_ptr<const Offer>> offer_;
};

}  // namespace gpuward::kube::dra
