// The planning steps of Volcano mode that depend on what was offered before. The calls block, and
// are for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kube/offer/node_plan.h"
#include "kube/offer/reoffer_guard.h"
#include "kube/plugin/pod_listing.h"
#include "kube/volcano/cluster_cache.h"
#include "kube/volcano/listed_ids.h"

namespace gpuward::kube::volcano {

class VgpuPlanner {
 public:
  explicit VgpuPlanner(std::shared_ptr<const ClusterCache> cluster)
      : cluster_(std::move(cluster)) {}

  /// Withholds the vGPUs until their memory units are known to mean what they meant under Volcano's
  /// plugin. `has_other_plugin` says that another plugin offers those GPUs at present.
  void CheckTakeover(std::span<ResourceAssignment> assignments, const config::VolcanoPolicy& policy,
                     const ReofferGuard& guard, bool has_other_plugin, NodePlan& plan);

  /// Keeps the IDs that pods may hold in the plan's offer, and completes the node's annotation.
  void Finish(const Node& node, const OfferRules& rules, const PodListing& listing,
              const std::string& ids_file, NodePlan& plan);

 private:
  bool MayHavePods(const PodListing& listing) const;

  std::shared_ptr<const ClusterCache> cluster_;
  bool has_seen_other_plugin_ = false;
  bool has_taken_over_ = false;
  Result<DocumentValue> node_object_;
  std::chrono::nanoseconds read_due_{};  // Since boot.
  std::optional<ListedIds> listed_ids_;
};

}  // namespace gpuward::kube::volcano
