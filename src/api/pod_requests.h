// The requests that the agent makes on the Unix socket of `gpuward kube`, which has the credentials
// for the API server. Each names a pod with the parameters `namespace`, `name` and `uid`. The UID
// may be left out of a lookup. The two programs may be of different releases.
#pragma once

#include <chrono>
#include <string_view>

namespace gpuward::api {

/// Answers a GET with a JSON object that has the pod's `uid`, its `annotations`, `is_system` and
/// `may_span_nodes`.
inline constexpr std::string_view kPodLookupRoute = "/internal/pod";
/// Posts an event on the pod. `event` is the event's one-word reason, and `reason` is its message.
inline constexpr std::string_view kPodEventRoute = "/internal/pod-event";
/// Evicts the pod, and then posts an event as above. The answer has `evicted`, which is false if
/// the pod was already ending, and a `message`. The error `busy` means that the API server forbids
/// the eviction for now, as it does for a disruption budget.
inline constexpr std::string_view kPodEvictionRoute = "/internal/pod-eviction";

inline constexpr std::chrono::seconds kPodRequestTimeout{60};

}  // namespace gpuward::api
