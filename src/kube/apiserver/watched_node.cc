#include "kube/apiserver/watched_node.h"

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
  WatchedNode watched{
      .uid = At(node, {"metadata", "uid"}).text,
      .resource_version = At(node, {"metadata", "resourceVersion"}).text,
      .pause_label = PauseLabelOf(node),
      .is_cordoned = At(node, {"spec", "unschedulable"}).text == "true",
      .cordon_reason = At(node, {"metadata", "annotations", kCordonAnnotation}).text,
      .taint_reason = At(node, {"metadata", "annotations", kRepairTaint}).text};
  for (const DocumentValue& taint : At(node, {"spec", "taints"}).Items()) {
    if (At(taint, {"key"}).text == kRepairTaint && At(taint, {"effect"}).text == "NoSchedule") {
      watched.is_tainted = true;
      continue;
    }
    Taint& other = watched.other_taints.emplace_back();
    for (const DocumentValue& field : taint.children) other[field.key] = field.text;
  }
  return watched;
}

NodeWatch WatchNode(const std::string& kubeconfig, const std::string& node_name) {
  return WatchCache<WatchedNode>::Start(
      kubeconfig, "/api/v1/nodes?fieldSelector=" + UrlEscaped("metadata.name=" + node_name));
}

}  // namespace gpuward::kube
