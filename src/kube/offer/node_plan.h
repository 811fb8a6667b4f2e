// Everything that `gpuward kube` has decided at one moment. A finished plan never changes, so
// threads can share it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/offer/node_health.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {

using NodeLabels = std::map<std::string, std::string>;

/// How a GPU or a partition is offered, or why it is not. `gpuward kube --status` shows this.
struct DeviceStatus {
  std::string name;
  std::string uuid;
  /// If the device is not offered, this member and the next three are empty or zero.
  std::string resource = {};
  std::string id = {};
  int replicas = 0;
  std::string why_unhealthy = {};
  std::string why_not_offered = {};
  std::vector<std::string> holders = {};  ///< Each is "namespace/pod/container".
};

/// What the node's object in the API server should say. A member with no value is left unchanged
/// there.
struct NodeReport {
  std::optional<NodeLabels> labels = {};
  std::optional<NodeCondition> condition = {};
  bool has_gpus = false;

  bool operator==(const NodeReport&) const = default;
};

/// The offer to kubelet, with the statuses, node report and warnings that go with it.
struct NodePlan {
  /// Why there is no offer yet. It is empty once there is an offer, even an offer of nothing.
  std::string waiting_for = {};
  /// Why the offer is based on an old snapshot. It is empty if the snapshot is current.
  std::string agent_problem = {};
  Offer offer = {};
  std::vector<DeviceStatus> devices = {};
  NodeReport report = {};
  /// The annotation that lists the GPUs for Volcano's scheduler. It has no value unless gpuward is
  /// the plugin that should write it.
  std::optional<std::string> vgpu_register = {};
  std::vector<std::string> warnings = {};
  std::vector<NodeEvent> events = {};  ///< The events since the previous plan.
  bool enforces_shares_by_eviction = false;
};

}  // namespace gpuward::kube
