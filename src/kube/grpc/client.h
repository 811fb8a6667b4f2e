// One blocking gRPC call to a local server.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::kube::grpc {

/// On a connection of its own, so that a server which has just come back is reached at once. The
/// error has the code `EBUSY` if the server asks for fewer calls.
Result<std::string> Ask(const std::string& path, std::string_view method, std::string_view message,
                        std::chrono::seconds patience);

}  // namespace gpuward::kube::grpc
