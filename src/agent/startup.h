// The commands of `gpuward agent`: run an agent, stop it, or ask whether it runs.
#pragma once

#include "base/error.h"
#include "config/options.h"

namespace gpuward::agent {

enum class AgentMode {
  kForeground,
  kBackground,
  /// An agent that opens no TCP port, stores nothing, and exits when it is idle. The CLI starts one
  /// when no agent runs, and holds a lock meanwhile so that concurrent commands start only one.
  kOnDemand,
};

/// Runs an agent until it is told to exit. With `follow_config`, a change of the config file causes
/// a reload, as SIGHUP does.
Result<ExitStatus> RunAgent(const config::FlagValues& flags, AgentMode mode, bool follow_config);

/// Stops the running agent. It also succeeds if no agent is running.
Result<ExitStatus> RunStop(const config::FlagValues& flags);

/// Prints the running agent's PID. An on-demand agent does not count.
Result<ExitStatus> RunStatus(const config::FlagValues& flags);

}  // namespace gpuward::agent
