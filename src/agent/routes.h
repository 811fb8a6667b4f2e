// What the agent answers, and to whom. Nothing here calls a driver or waits.
#pragma once

#include <functional>

#include "agent/metrics/page.h"
#include "config/config.h"
#include "net/http.h"

namespace gpuward::agent {

struct RouteContext {
  const config::Config& config;
  const Node& node;
  bool first_round_done;
  MetricsPage& metrics;
  std::function<void()> leave;  ///< Ends an on-demand agent, once the response is out.
};

net::Response Answer(const net::Request& request, const RouteContext& context);

}  // namespace gpuward::agent
