// The request with which `gpuward kube` tells the agent about the node's cordon and gpuward's
// taint. The two programs may be of different releases.
//
// Only `gpuward nodes drain` cordons a node. A repair taints it instead, because `kubectl cordon`
// leaves no trace on a node that is cordoned already, and the repair's end would then lift it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuward::api {

/// Takes a POST with these parameters, and answers with a `WantedDrain` as a JSON object.
///   state     The `SchedulerState` of the cordon alone.
///   reason    The reason for gpuward's cordon.
///   taint     The reason for gpuward's taint. It is absent if the node has no such taint.
///   has_jobs  Whether a drained node still has pods. It is absent if that is not known.
///   problem   Why the node cannot be watched or changed.
inline constexpr std::string_view kCordonRoute = "/internal/cordon";

/// Each field is the reason to apply, is empty to lift gpuward's own cordon or taint, and has no
/// value to leave the node as it is.
struct WantedDrain {
  std::optional<std::string> cordon = {};
  std::optional<std::string> taint = {};
};

}  // namespace gpuward::api
