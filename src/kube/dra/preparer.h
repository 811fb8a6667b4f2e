// Kubelet's calls of dra/v1. It blocks, and is for one thread at a time.
//
// Every device's CDI entry is there before any claim is, and is kept like all the others. So
// preparing writes none, and nothing depends on kubelet asking again.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "kube/apiserver/client.h"
#include "kube/dra/claim.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::dra {

class Preparer {
 public:
  Preparer(const std::string& kubeconfig, std::string pool, std::shared_ptr<Book> book)
      : api_(kubeconfig), pool_(std::move(pool)), book_(std::move(book)) {}

  /// From any thread, and before the first call.
  void Adopt(std::shared_ptr<const Offer> offer) { offer_ = std::move(offer); }

  /// A claim that fails has its error in the answer, and costs the others nothing.
  Result<std::string> Answer(std::string_view method, std::string_view request);

 private:
  Result<std::string> Prepare(const NamedClaim& claim);
  Result<Prepared> Fetch(const NamedClaim& claim);

  ApiClient api_;
  std::string pool_;
  std::shared_ptr<Book> book_;
  std::atomic<std::shared_ptr<const Offer>> offer_;
};

}  // namespace gpuward::kube::dra
