// One agent for each runtime directory. The kernel holds the lock, so a killed agent leaves nothing
// behind that could block the next.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::agent {

/// Held until the descriptor is closed. With `displace`, an on-demand agent is asked to leave.
Result<Fd> LockRuntimeDirectory(const std::string& directory, bool displace);

/// Ends the directory's agent and waits for it. Gives its PID, or nothing if none was running.
Result<std::optional<pid_t>> StopAgent(const std::string& directory);

}  // namespace gpuward::agent
