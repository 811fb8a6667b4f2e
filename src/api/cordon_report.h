// The request with which `gpuward kube` tells the agent about the node's cordon. The two programs
// may be of different releases.
#pragma once

#include <string_view>

namespace gpuward::api {

/// Takes a POST with the parameters `state` (a `SchedulerState`), `reason` and `problem`. The
/// answer is a JSON object. Its `reason` is the text to cordon the node with, is empty if gpuward's
/// cordon should be lifted, and is absent if the node should be left as it is.
inline constexpr std::string_view kCordonRoute = "/internal/cordon";

}  // namespace gpuward::api
