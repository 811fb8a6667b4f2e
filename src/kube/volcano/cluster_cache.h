// Watches the objects that Volcano mode needs from the API server: this node's pods, and Volcano's
// two ConfigMaps. Any thread may call it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kube/apiserver/watch.h"
#include "kube/volcano/pod.h"

namespace gpuward::kube::volcano {

/// The config file inside one of Volcano's ConfigMaps.
struct ConfigMapFile {
  /// Returns no value if the ConfigMap is in a namespace that Volcano's plugin does not search.
  static std::optional<ConfigMapFile> From(const DocumentValue& object);

  std::string name;  ///< The name that messages use.
  std::string text;

  bool operator==(const ConfigMapFile&) const = default;
};

/// The files of Volcano's device ConfigMap and node ConfigMap, if they exist.
struct ConfigMapFiles {
  std::optional<ConfigMapFile> devices = {};
  std::optional<ConfigMapFile> nodes = {};

  bool operator==(const ConfigMapFiles&) const = default;
};

class ClusterCache {
 public:
  /// `wants_devices` and `wants_nodes` say whether to watch the device ConfigMap and the node
  /// ConfigMap.
  ClusterCache(const std::string& kubeconfig, const std::string& node_name, bool wants_devices,
               bool wants_nodes);

  const WatchCache<VgpuPod>& Pods() const { return *pods_; }
  const std::string& PathOfPods() const { return path_of_pods_; }

  /// Fails until the API server has said whether the ConfigMaps exist.
  Result<ConfigMapFiles> Files() const;

  /// Asks the API server for this node's object, and blocks.
  Result<DocumentValue> ReadNode() const {
    return ApiServerClient(kubeconfig_).ReadNode(node_name_);
  }

 private:
  std::string kubeconfig_;
  std::string node_name_;
  std::string path_of_pods_;
  std::shared_ptr<WatchCache<VgpuPod>> pods_;
  std::shared_ptr<WatchCache<ConfigMapFile>> devices_;
  std::shared_ptr<WatchCache<ConfigMapFile>> nodes_;
};

}  // namespace gpuward::kube::volcano
