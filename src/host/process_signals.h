// Sends a signal to a process that was seen earlier, and never to another process with its PID.
#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace gpuward {

struct NamedSignal {
  int number;
  std::string_view name;
};

/// The signals that a user can choose in `gpuward top`.
inline constexpr auto kSignals = std::to_array<NamedSignal>({{SIGTERM, "TERM"},
                                                             {SIGINT, "INT"},
                                                             {SIGKILL, "KILL"},
                                                             {SIGHUP, "HUP"},
                                                             {SIGUSR1, "USR1"},
                                                             {SIGUSR2, "USR2"},
                                                             {SIGSTOP, "STOP"},
                                                             {SIGCONT, "CONT"}});

/// Sends the signal only if the process with that PID, in this PID namespace, has the start time
/// and the name. The signal 0 only checks that, and the permission.
Result<> SignalIfSameProcess(std::uint32_t pid, std::chrono::nanoseconds started_at,
                             std::string_view name, int number);

/// Writes the text to the terminal that is the process's standard error. It fails unless that is a
/// pseudo-terminal of the user `uid`, so it writes nothing that the user could not. It can block
/// on a stuck process or file system.
Result<> WriteToTerminalOf(std::uint32_t pid, std::chrono::nanoseconds started_at,
                           std::uint32_t uid, std::string_view text);

}  // namespace gpuward
