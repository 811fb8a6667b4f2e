// Parses dcgm-exporter's counters file, which has lines of `FIELD, type, help`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::config {

/// Accepts every file that dcgm-exporter accepts, and also tabs or semicolons between the columns,
/// a header, indented comments and commas in the help. A line that gpuward cannot serve is skipped
/// with a warning, so that a site's file works unchanged. `file` is the path, for messages.
Result<std::vector<DcgmCounter>> ParseCounters(std::string_view bytes, const std::string& file,
                                               std::vector<std::string>& warnings);

}  // namespace gpuward::config
