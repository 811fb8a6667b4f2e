// From a command line to a running agent.
#pragma once

#include "base/error.h"
#include "config/options.h"

namespace gpuward::agent {

enum class Mode {
  kForeground,
  kBackground,
  kOnDemand,  ///< Started by the CLI, which holds the start lock: no TCP port, no stored state.
};

/// Returns when the agent is told to end. With `follow_config`, a change of the file is as SIGHUP.
Result<ExitStatus> RunAgent(const config::Flags& flags, Mode mode, bool follow_config);

/// Succeeds also if no agent is running.
Result<ExitStatus> RunStop(const config::Flags& flags);

/// Prints the running agent's PID. One that a command started on demand does not count.
Result<ExitStatus> RunStatus(const config::Flags& flags);

}  // namespace gpuward::agent
