#include "kube/watched_node.h"

#include <array>

namespace gpuward::kube {
namespace {

// k8s-driver-manager pauses all of these components, and mig-manager pauses the first five. Several
// are watched because an administrator may have set any label to "false", and neither program
// changes such a label. The label for nvsm is left out, because mig-manager's script leaves it
// paused permanently after a failure.
constexpr std::array kComponents{"client",        "device-plugin", "gpu-feature-discovery",
                                 "dcgm-exporter", "dcgm",          "operator-validator",
                                 "dra-validator"};

// The upgrade controller sets this before it replaces the driver's pod, and keeps it until the new
// driver is ready. The components' labels are restored earlier, once the old driver is unloaded.
constexpr std::string_view kUpgradeLabel = "nvidia.com/gpu-driver-upgrade-state";
constexpr std::string_view kReplacingDriver = "pod-restart-required";

std::string PauseLabelOf(const DocumentValue& node) {
  for (const std::string_view component : kComponents) {
    const std::string name = fmt::format("nvidia.com/gpu.deploy.{}", component);
    // k8s-driver-manager appends its words to any value other than "true".
    const std::string& value = At(node, {"metadata", "labels", name}).text;
    if (value.contains("paused-for-driver-upgrade") || value.contains("paused-for-mig-change"))
      return fmt::format("{}={}", name, value);
  }
  if (At(node, {"metadata", "labels", kUpgradeLabel}).text != kReplacingDriver) return {};
  return fmt::format("{}={}", kUpgradeLabel, kReplacingDriver);
}

}  // namespace

std::optional<WatchedNode> WatchedNode::From(const DocumentValue& node) {
  return WatchedNode{At(node, {"metadata", "uid"}).text,
                     At(node, {"metadata", "resourceVersion"}).text, PauseLabelOf(node),
                     At(node, {"spec", "unschedulable"}).text == "true",
                     At(node, {"metadata", "annotations", kCordonAnnotation}).text};
}

NodeWatch WatchNode(const std::string& kubeconfig, const std::string& node_name) {
  return WatchCache<WatchedNode>::Start(
      kubeconfig, "/api/v1/nodes?fieldSelector=" + UrlEscaped("metadata.name=" + node_name));
}

}  // namespace gpuward::kube
