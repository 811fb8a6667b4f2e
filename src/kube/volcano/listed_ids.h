// Keeps the IDs of the three vGPU resources (count, memory and cores) in kubelet's lists for as
// long as pods may hold them. It is for one thread at a time.
//
// Kubelet picks any free IDs for a pod, whichever GPU the scheduler has chosen. When kubelet
// restarts, it fails a pod whose IDs are no longer healthy. The scheduler also counts all of a
// node's pods against the node's allocatable amounts, including the pods of a lost GPU. So the
// lists shrink only while the node has no vGPU pod, and the node's annotation is what keeps new
// pods off a GPU.
#pragma once

#include <string>

#include "base/error.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::volcano {

class ListedIds {
 public:
  /// Reads the IDs that an earlier run listed. An unreadable file counts as empty, with a warning.
  explicit ListedIds(std::string path);

  const std::string& Path() const { return path_; }

  /// Adds the `held` IDs to the offer's vGPU resources. If the node `may_have_pods`, it also adds
  /// all the IDs that were listed before. Returns whether any ID is listed as healthy.
  bool Extend(Offer& offer, const IdRangesByResource& held, bool may_have_pods);

  /// Writes the file if the IDs have changed.
  Result<> Store();

 private:
  Result<> Read();

  std::string path_;
  IdRangesByResource listed_;
  IdRangesByResource stored_;
};

}  // namespace gpuward::kube::volcano
