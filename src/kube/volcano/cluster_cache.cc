#include "kube/volcano/cluster_cache.h"

namespace gpuward::kube::volcano {
namespace {

std::shared_ptr<WatchCache<ConfigMapFile>> WatchConfigMap(const std::string& kubeconfig,
                                                          const std::string& name) {
  return WatchCache<ConfigMapFile>::Start(
      kubeconfig, "/api/v1/configmaps?fieldSelector=" + UrlEscaped("metadata.name=" + name));
}

/// A ConfigMap in kube-system takes precedence over one in volcano-system.
Result<std::optional<ConfigMapFile>> FirstIn(
    const std::shared_ptr<WatchCache<ConfigMapFile>>& cache) {
  std::optional<ConfigMapFile> first;
  if (!cache) return first;
  const auto view = cache->Snapshot();
  if (view.version == 0) return Fail("Volcano's ConfigMaps have not been read yet", view.problem);
  for (const auto& [arrival, file] : view.entries) {
    if (!first || file->name < first->name) first = *file;
  }
  return first;
}

}  // namespace

std::optional<ConfigMapFile> ConfigMapFile::From(const DocumentValue& object) {
  const std::string& map_namespace = At(object, {"metadata", "namespace"}).text;
  const std::string& name = At(object, {"metadata", "name"}).text;
  if (map_namespace != "kube-system" && map_namespace != "volcano-system") return std::nullopt;
  const std::string_view key = name.contains("node") ? "config.json" : "device-config.yaml";
  return ConfigMapFile{fmt::format("{}/{}/{}", map_namespace, name, key),
                       At(object, {"data", key}).text};
}

ClusterCache::ClusterCache(const std::string& kubeconfig, const std::string& node_name,
                           bool wants_devices, bool wants_nodes)
    : kubeconfig_(kubeconfig),
      node_name_(node_name),
      path_of_pods_("/api/v1/pods?fieldSelector=" + UrlEscaped("spec.nodeName=" + node_name)),
      pods_(WatchCache<VgpuPod>::Start(kubeconfig, path_of_pods_)),
      devices_(wants_devices ? WatchConfigMap(kubeconfig, "volcano-vgpu-device-config") : nullptr),
      nodes_(wants_nodes ? WatchConfigMap(kubeconfig, "volcano-vgpu-node-config") : nullptr) {}

Result<ConfigMapFiles> ClusterCache::Files() const {
  return ConfigMapFiles{TRY(FirstIn(devices_)), TRY(FirstIn(nodes_))};
}

}  // namespace gpuward::kube::volcano
