// From a command line to a running plugin, or to its status.
#pragma once

#include "base/error.h"
#include "kube/settings.h"

namespace gpuward::kube {

/// Returns when it is told to end.
Result<ExitStatus> RunKube(const Arguments& arguments);

Result<ExitStatus> ShowStatus(const config::Flags& flags, bool json);

}  // namespace gpuward::kube
