// Sends one blocking HTTP request to a Unix socket. Any thread may call these functions. They do
// not use libcurl, because loading that library would slow the start of every `gpuward` command.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::net {

/// A response as a client has received it.
struct ClientResponse {
  int status = 0;
  std::string body;
};

/// Parses a response whose body runs to the end of `bytes`. Returns nothing if it is not HTTP.
std::optional<ClientResponse> ParseHttpResponse(std::string_view bytes);

/// Sends a request that has no body. `timeout` limits each wait for more of the response.
Result<ClientResponse> SendToUnixSocket(const std::string& path, std::string_view method,
                                        std::string_view target, std::string_view accept,
                                        std::chrono::milliseconds timeout);

}  // namespace gpuward::net
