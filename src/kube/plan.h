// All that `gpuward kube` has decided at one moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kube/offer/labels.h"
#include "kube/offer/offer.h"
#include "kube/offer/tidings.h"

namespace gpuward::kube {

/// What has become of a GPU or a partition.
struct Standing {
  std::string name;
  std::string uuid;
  std::string resource = {};  ///< This and the next three are empty if it is not offered.
  std::string id = {};
  int replicas = 0;
  std::string trouble = {};
  std::string why_not = {};
  std::vector<std::string> holders = {};  ///< "namespace/pod/container"
};

/// What the node's object should say. What is not known is left as it is.
struct NodeReport {
  std::optional<Labels> labels = {};
  std::optional<Condition> condition = {};
  bool has_gpus = false;

  bool operator==(const NodeReport&) const = default;
};

struct Plan {
  std::string waiting_for = {};    ///< Empty once there is an offer, be it of nothing.
  std::string agent_trouble = {};  ///< Why the offer is from an old snapshot, if it is.
  Offer offer = {};
  std::vector<Standing> standings = {};
  NodeReport report = {};
  std::optional<std::string> vgpu_register = {};  ///< None if the annotation is not ours to write.
  std::vector<std::string> warnings = {};
  std::vector<NodeEvent> events = {};  ///< Since the plan before.
};

}  // namespace gpuward::kube
