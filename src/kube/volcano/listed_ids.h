// Keeps the IDs of the three vGPU resources in kubelet's lists for as long as pods may hold them.
//
// Kubelet picks any free IDs for a pod, whichever GPU the scheduler has chosen. When it restarts,
// it fails a pod whose IDs are no longer healthy. And the scheduler counts all of a node's pods
// against its allocatable, also those of a GPU that is lost. So the lists shrink only while the
// node has no vGPU pod, and it is the node's annotation that keeps new pods off a GPU.
#pragma once

#include <string>

#include "base/error.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::volcano {

class ListedIds {
 public:
  /// Reads the IDs that an earlier run listed. A file that cannot be read counts as empty, and is
  /// warned of.
  explicit ListedIds(std::string path);

  const std::string& Path() const { return path_; }

  /// Adds the `held` IDs to the offer's vGPU resources, and all that were listed before if the node
  /// `may_have_pods`. Returns whether any ID is healthy now.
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
