// What the agent answers, and to whom. Nothing here calls a driver or waits.
#pragma once

#include "agent/routes/call.h"

namespace gpuward::agent {

net::Response Answer(const net::Request& request, const RouteContext& context);

}  // namespace gpuward::agent
