// `--since` and `--until`.
#pragma once

#include "api/client.h"
#include "cli/commands/commands.h"

namespace gpuward::cli {

/// Resolved here, so that they mean what they do in the caller's time zone.
Result<api::Parameters> ParametersOf(const Period& period);

}  // namespace gpuward::cli
