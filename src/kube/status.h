// Answers `gpuward kube --status`, and the liveness and readiness probes of the plugin's pod.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kube/offer/node_plan.h"
#include "net/http/message.h"

namespace gpuward::kube {

/// The latest plan, and how far kubelet and the API server have accepted it.
struct PluginStatus {
  std::string node_name;
  const NodePlan& plan;
  /// For each resource that is not registered with kubelet, the reason.
  std::map<std::string, std::string, std::less<>> unregistered = {};
  std::vector<std::string> problems = {};  ///< The current problems with the API server.
};

inline constexpr std::string_view kStatusRoute = "/status";

net::HttpResponse AnswerStatus(const net::HttpRequest& request, const PluginStatus& status);

}  // namespace gpuward::kube
