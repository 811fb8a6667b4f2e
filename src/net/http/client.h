// One blocking HTTP exchange with a local server.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::net {

struct Reply {
  int status = 0;
  std::string body;
};

/// Of an answer whose body runs to its end. None if it is not HTTP.
std::optional<Reply> ParseReply(std::string_view bytes);

Result<Reply> AskUnixSocket(const std::string& path, std::string_view method,
                            std::string_view target, std::string_view accept,
                            std::chrono::milliseconds timeout);

}  // namespace gpuward::net
