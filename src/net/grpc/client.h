// Makes blocking gRPC calls to a Unix socket. Any thread may call these functions.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::grpc {

/// Makes one call and returns the encoded response. Each call opens a new connection, so a server
/// that has just restarted is reached at once. An error's `system_code` is `EBUSY` if the server is
/// limiting the rate of calls.
Result<std::string> Call(const std::string& path, std::string_view method,
                         const std::string& message, std::chrono::seconds timeout);

/// Makes one call for each message, all at once on one connection. Returns the results in order.
Result<std::vector<Result<std::string>>> CallAll(const std::string& path, std::string_view method,
                                                 std::span<const std::string> messages,
                                                 std::chrono::seconds timeout);

}  // namespace gpuward::grpc
