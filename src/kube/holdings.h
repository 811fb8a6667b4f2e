// Who holds which GPU, by all who know.
#pragma once

#include "kube/dra/book.h"
#include "kube/host/kit.h"
#include "kube/offer/tenure.h"
#include "kube/plugin/kubelet.h"
#include "kube/volcano/cluster.h"

namespace gpuward::kube {

struct Witnesses {
  const PodListing& kubelet;
  Mirror<volcano::Pod>::View volcano = {};  ///< Empty unless that mode is on, like the next.
  dra::Book::Claims dra = {};
};

Holdings HoldingsOf(const Witnesses& witnesses, const Node& node, const Kits& kits,
                    const Tenure& tenure, const config::VolcanoPolicy& policy);

}  // namespace gpuward::kube
