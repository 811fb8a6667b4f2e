// Answers the agent's HTTP requests from its table of routes. It runs on the event loop, so no
// handler calls a driver or blocks.
#pragma once

#include "agent/routes/request.h"

namespace gpuward::agent {

net::HttpResponse HandleRequest(const net::HttpRequest& request, const RouteContext& context);

}  // namespace gpuward::agent
