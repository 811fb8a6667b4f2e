#include "kube/volcano/cluster.h"

namespace gpuward::kube::volcano {
namespace {

std::shared_ptr<Mirror<ConfigFile>> FollowConfigMap(const std::string& kubeconfig,
                                                    const std::string& name) {
  return Mirror<ConfigFile>::Start(
      kubeconfig, "/api/v1/configmaps?fieldSelector=" + Escaped("metadata.name=" + name));
}

/// kube-system's comes before volcano-system's.
Result<std::optional<ConfigFile>> FirstIn(const std::shared_ptr<Mirror<ConfigFile>>& mirror) {
  std::optional<ConfigFile> first;
  if (!mirror) return first;
  const auto view = mirror->Look();
  if (view.version == 0) return Fail("Volcano's ConfigMaps have not been read yet", view.trouble);
  for (const auto& [arrival, file] : view.entries) {
    if (!first || file->name < first->name) first = *file;
  }
  return first;
}

}  // namespace

std::optional<ConfigFile> ConfigFile::From(const Yaml& object) {
  const std::string& place = At(object, {"metadata", "namespace"}).text;
  const std::string& name = At(object, {"metadata", "name"}).text;
  if (place != "kube-system" && place != "volcano-system") return std::nullopt;
  const std::string_view key = name.contains("node") ? "config.json" : "device-config.yaml";
  return ConfigFile{fmt::format("{}/{}/{}", place, name, key), At(object, {"data", key}).text};
}

Cluster::Cluster(const std::string& kubeconfig, const std::string& node_name, bool wants_devices,
                 bool wants_nodes)
    : kubeconfig_(kubeconfig),
      node_name_(node_name),
      path_of_pods_("/api/v1/pods?fieldSelector=" + Escaped("spec.nodeName=" + node_name)),
      pods_(Mirror<Pod>::Start(kubeconfig, path_of_pods_)),
      devices_(wants_devices ? FollowConfigMap(kubeconfig, "volcano-vgpu-device-config") : nullptr),
      nodes_(wants_nodes ? FollowConfigMap(kubeconfig, "volcano-vgpu-node-config") : nullptr) {}

Result<ConfigFiles> Cluster::Files() const {
  return ConfigFiles{TRY(FirstIn(devices_)), TRY(FirstIn(nodes_))};
}

}  // namespace gpuward::kube::volcano
