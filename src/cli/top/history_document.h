// The agent's /v1/history.
#pragma once

#include "base/error.h"
#include "cli/top/history.h"

namespace gpuward::cli::top {

/// What to ask for, as its parameter `metric`.
std::string GraphedKeys();

Result<Tracks> ParseHistory(std::string_view text);

}  // namespace gpuward::cli::top
