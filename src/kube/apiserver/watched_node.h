// What `gpuward kube` follows in its own node's object in the API server.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kube/apiserver/watch.h"

namespace gpuward::kube {

/// The annotation that marks a cordon as gpuward's. Its value is the reason.
inline constexpr std::string_view kCordonAnnotation = "gpuward.io/cordon";

/// The key of the taint that a repair sets, and of the annotation that has the reason.
inline constexpr std::string_view kRepairTaint = "gpuward.io/repair";

using Taint = std::map<std::string, std::string>;

struct WatchedNode {
  static std::optional<WatchedNode> From(const DocumentValue& node);

  std::string uid = {};
  std::string resource_version = {};
  /// The label by which NVIDIA's GPU Operator asks all clients of the driver to stop, as
  /// "name=value". It is empty if there is none.
  std::string pause_label = {};
  bool is_cordoned = false;
  std::string cordon_reason = {};  ///< It is empty if the node has no `kCordonAnnotation`.
  bool is_tainted = false;         ///< Whether the node has `kRepairTaint`.
  std::string taint_reason = {};
  std::vector<Taint> other_taints = {};
};

using NodeWatch = std::shared_ptr<const WatchCache<WatchedNode>>;

NodeWatch WatchNode(const std::string& kubeconfig, const std::string& node_name);

}  // namespace gpuward::kube
