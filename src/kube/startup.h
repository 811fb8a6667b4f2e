// The two things that the command line can ask for: to run the plugin, or to show its status.
#pragma once

#include "base/error.h"
#include "kube/planning/live_config.h"

namespace gpuward::kube {

/// Runs the plugin until SIGTERM or SIGINT arrives.
Result<ExitStatus> RunKube(const KubeArguments& arguments);

/// Asks the running plugin for its status, and prints the answer.
Result<ExitStatus> ShowStatus(const config::FlagValues& flags, bool json);

}  // namespace gpuward::kube
