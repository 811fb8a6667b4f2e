// Answers the server's HTTP requests from its table of routes, after it has checked each caller's
// token and role. It runs on the event loop.
#pragma once

#include "server/routes/request.h"

namespace gpuward::server {

net::HttpResponse HandleRequest(const net::HttpRequest& request, const RouteServices& services);

}  // namespace gpuward::server
