// One blocking gRPC call to a local server.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::grpc {

/// On a connection of its own, so that a server which has just come back is reached at once. The
/// error has the code `EBUSY` if the server asks for fewer calls.
Result<std::string> Ask(const std::string& path, std::string_view method,
                        const std::string& message, std::chrono::seconds timeout);

/// Several calls in the time of one.
Result<std::vector<Result<std::string>>> AskAll(const std::string& path, std::string_view method,
                                                std::span<const std::string> messages,
                                                std::chrono::seconds timeout);

}  // namespace gpuward::grpc
