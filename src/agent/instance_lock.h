// Ensures that only one agent runs in each runtime directory. The lock is the kernel's, so a killed
// agent leaves nothing behind that could block the next agent.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::agent {

/// Takes the lock, which is held until the descriptor is closed. With `displace`, an on-demand
/// agent that holds the lock is asked to exit.
Result<Fd> LockRuntimeDirectory(const std::string& directory, bool displace);

/// Stops the directory's agent and waits for it to exit. Returns its PID, or nothing if no agent
/// was running.
Result<std::optional<pid_t>> StopAgent(const std::string& directory);

}  // namespace gpuward::agent
