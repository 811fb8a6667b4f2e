// Converts `--since` and `--until` to query parameters.
#pragma once

#include "api/client.h"
#include "cli/options.h"

namespace gpuward::cli {

/// The times are resolved in this process, so that they are read in the user's time zone.
Result<api::QueryParameters> ParametersOf(const PeriodOptions& period);

}  // namespace gpuward::cli
