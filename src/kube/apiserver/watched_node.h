// What `gpuward kube` follows in its own node's object in the API server.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kube/apiserver/watch.h"

namespace gpuward::kube {

/// The annotation that marks a cordon as gpuward's. Its value is the reason.
inline constexpr std::string_view kCordonAnnotation = "gpuward.io/cordon";

struct WatchedNode {
  static std::optional<WatchedNode> From(const DocumentValue& node);

  std::string uid;
  std::string resource_version;
  /// The label by which NVIDIA's GPU Operator asks all clients of the driver to stop, as
  /// "name=value". It is empty if there is none.
  std::string pause_label;
  bool is_cordoned = false;
  std::string cordon_reason;  ///< The value of `kCordonAnnotation`. It is empty if there is none.
};

using NodeWatch = std::shared_ptr<const WatchCache<WatchedNode>>;

NodeWatch WatchNode(const std::string& kubeconfig, const std::string& node_name);

}  // namespace gpuward::kube
