// The planner's steps for Volcano mode that depend on what was offered before. It blocks, and is
// for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kube/offer/tenure.h"
#include "kube/plan.h"
#include "kube/plugin/kubelet.h"
#include "kube/volcano/cluster.h"
#include "kube/volcano/listed_ids.h"

namespace gpuward::kube::volcano {

class VgpuPlanner {
 public:
  explicit VgpuPlanner(std::shared_ptr<const Cluster> cluster) : cluster_(std::move(cluster)) {}

  /// Withholds the vGPUs until their units are known to mean what they did under Volcano's plugin.
  /// `has_rival` says that another plugin has NVIDIA's GPUs now.
  void CheckTakeover(std::span<Allotment> allotments, const config::VolcanoPolicy& policy,
                     const Tenure& tenure, bool has_rival, Plan& plan);

  /// Keeps the IDs that pods may hold in the plan's offer, and completes the node's annotation.
  void Finish(const Node& node, const Rules& rules, const PodListing& listing,
              const std::string& ids_file, Plan& plan);

 private:
  bool MayHavePods(const PodListing& listing) const;

  std::shared_ptr<const Cluster> cluster_;
  bool has_seen_rival_ = false;
  bool has_taken_over_ = false;
  Result<Yaml> node_object_;
  std::chrono::nanoseconds read_due_{};  // Since boot.
  std::optional<ListedIds> listed_ids_;
};

}  // namespace gpuward::kube::volcano
