// The request with which `gpuward top` has the agent record a signal that it is about to send.
#pragma once

#include <string_view>

namespace gpuward::api {

/// Takes a POST with the process's `pid`, and with `signal`, which is a name such as TERM.
inline constexpr std::string_view kSignalRoute = "/internal/signal";

}  // namespace gpuward::api
