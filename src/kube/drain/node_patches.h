// Builds the requests that set and lift gpuward's own cordon and taint. Each request has the node's
// resource version, so the API server refuses it if anybody has changed the node in the meantime.
// These are pure functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "api/cordon_report.h"
#include "kube/apiserver/watched_node.h"
#include "model/drain.h"

namespace gpuward::kube {

struct NodePatch {
  std::string_view verb;  ///< What the patch does to the node, for a message.
  std::string_view query;
  std::string_view content_type;
  std::string body;
};

SchedulerState CordonStateOf(const WatchedNode& node);

/// Returns the next patch toward `wanted`, or no value if the node needs none.
std::optional<NodePatch> NextPatch(const std::string& name, const WatchedNode& node,
                                   const api::WantedDrain& wanted);

}  // namespace gpuward::kube
