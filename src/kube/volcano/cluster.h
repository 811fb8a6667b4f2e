// What Volcano mode follows in the API server. Safe from any thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kube/apiserver/watch.h"
#include "kube/volcano/pod.h"

namespace gpuward::kube::volcano {

/// The one file of one of Volcano's ConfigMaps.
struct ConfigFile {
  /// None if it is in a namespace where the plugin would not look.
  static std::optional<ConfigFile> From(const Yaml& object);

  std::string name;  ///< For messages.
  std::string text;

  bool operator==(const ConfigFile&) const = default;
};

struct ConfigFiles {
  std::optional<ConfigFile> devices = {};
  std::optional<ConfigFile> nodes = {};

  bool operator==(const ConfigFiles&) const = default;
};

class Cluster {
 public:
  /// It follows only this node's pods, and only the ConfigMaps that are wanted.
  Cluster(const std::string& kubeconfig, const std::string& node_name, bool wants_devices,
          bool wants_nodes);

  const Mirror<Pod>& Pods() const { return *pods_; }
  const std::string& PathOfPods() const { return path_of_pods_; }

  /// It fails until the API server has said whether there are any.
  Result<ConfigFiles> Files() const;

  /// Asks the API server for this node's object, and blocks.
  Result<Yaml> ReadNode() const { return ApiClient(kubeconfig_).ReadNode(node_name_); }

 private:
  std::string kubeconfig_;
  std::string node_name_;
  std::string path_of_pods_;
  std::shared_ptr<Mirror<Pod>> pods_;
  std::shared_ptr<Mirror<ConfigFile>> devices_;
  std::shared_ptr<Mirror<ConfigFile>> nodes_;
};

}  // namespace gpuward::kube::volcano
