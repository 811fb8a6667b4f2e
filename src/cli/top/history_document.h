// Parses the agent's /v1/history document into points for the graphs.
#pragma once

#include "base/error.h"
#include "cli/top/history.h"

namespace gpuward::cli::top {

/// Returns the value for the request's parameter `metric`.
std::string GraphMetricKeys();

Result<PointsByDevice> ParseHistory(std::string_view text);

}  // namespace gpuward::cli::top
