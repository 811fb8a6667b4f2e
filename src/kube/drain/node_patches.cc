#include "kube/drain/node_patches.h"

#include "api/response.h"
#include "kube/apiserver/client.h"

namespace gpuward::kube {
namespace {

/// Returns the reason to apply, which is empty to lift, or no value if the node is as it should be.
std::optional<std::string> ChangeFor(bool is_set, const std::string& annotation,
                                     std::optional<std::string> wanted) {
  // The annotation is removed after `kubectl uncordon`, or the next cordon would look like
  // gpuward's.
  if (!is_set && !wanted) wanted = "";
  return wanted == annotation && is_set != annotation.empty() ? std::nullopt : wanted;
}

// A server-side apply removes an omitted field only if nobody else has set it. So even a cordon
// that was lifted and set again behind gpuward's back stays.
NodePatch CordonPatch(const std::string& name, const WatchedNode& node, const std::string& reason) {
  std::string body = api::JsonObject([&](JsonWriter& json) {
    json.Field("apiVersion", "v1");
    json.Field("kind", "Node");
    json.Key("metadata").Object([&] {
      json.Field("name", name);
      json.Field("uid", node.uid);
      json.Field("resourceVersion", node.resource_version);
      if (!reason.empty())
        json.Key("annotations").Object([&] { json.Field(kCordonAnnotation, reason); });
    });
    if (!reason.empty()) json.Key("spec").Object([&] { json.Field("unschedulable", true); });
  });
  return {reason.empty() ? "uncordon" : "cordon", "?fieldManager=gpuward-cordon&force=true",
          "application/apply-patch+yaml", std::move(body)};
}

// A node's taints can be replaced only as a whole, so the patch repeats everybody else's.
NodePatch TaintPatch(const WatchedNode& node, const std::string& reason) {
  std::vector<Taint> taints = node.other_taints;
  if (!reason.empty())
    taints.push_back({{"key", std::string(kRepairTaint)}, {"effect", "NoSchedule"}});
  std::string body = api::JsonObject([&](JsonWriter& json) {
    json.Key("metadata").Object([&] {
      json.Field("resourceVersion", node.resource_version);
      json.Key("annotations").Object([&] { json.Key(kRepairTaint).TextOrNull(reason); });
    });
    json.Key("spec").Object([&] {
      json.Key("taints").Objects(taints, [&](const Taint& taint) {
        for (const auto& [key, value] : taint) json.Field(key, value);
      });
    });
  });
  return {reason.empty() ? "untaint" : "taint", "?fieldManager=gpuward-taint", kMergePatch,
          std::move(body)};
}

}  // namespace

SchedulerState CordonStateOf(const WatchedNode& node) {
  if (!node.is_cordoned) return SchedulerState::kInService;
  return node.cordon_reason.empty() ? SchedulerState::kDrainedByOthers
                                    : SchedulerState::kDrainedByGpuward;
}

std::optional<NodePatch> NextPatch(const std::string& name, const WatchedNode& node,
                                   const api::WantedDrain& wanted) {
  // The taint would keep out the new driver's pod, which a repair waits for. No GPU is offered
  // while the GPU Operator has paused the driver's clients.
  const std::optional<std::string> taint =
      ChangeFor(node.is_tainted, node.taint_reason, node.pause_label.empty() ? wanted.taint : "");
  const std::optional<std::string> cordon =
      CordonStateOf(node) == SchedulerState::kDrainedByOthers
          ? std::nullopt
          : ChangeFor(node.is_cordoned, node.cordon_reason, wanted.cordon);
  // If a cordon replaces the taint or the reverse, the new one is set first, so that the node stays
  // drained throughout.
  if (taint && (!taint->empty() || !cordon)) return TaintPatch(node, *taint);
  if (cordon) return CordonPatch(name, node, *cordon);
  return std::nullopt;
}

}  // namespace gpuward::kube
