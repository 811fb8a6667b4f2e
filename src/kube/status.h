// What `gpuward kube --status` shows, and what a pod's probes ask.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kube/plan.h"
#include "net/http/message.h"

namespace gpuward::kube {

struct Status {
  std::string node_name;
  const Plan& plan;
  std::map<std::string, std::string, std::less<>> unregistered = {};  ///< By resource, the reason.
  std::vector<std::string> troubles = {};                             ///< With the API server.
};

inline constexpr std::string_view kStatusRoute = "/status";

net::Response AnswerStatus(const net::Request& request, const Status& status);

}  // namespace gpuward::kube
