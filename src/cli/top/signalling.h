// Sends a signal to the process that a row shows, and never to another process with the same PID.
#pragma once

#include <array>
#include <csignal>
#include <string_view>

#include "base/error.h"
#include "cli/top/top_data.h"

namespace gpuward::cli::top {

struct NamedSignal {
  int number;
  std::string_view name;
};

inline constexpr auto kSignals = std::to_array<NamedSignal>({{SIGTERM, "TERM"},
                                                             {SIGINT, "INT"},
                                                             {SIGKILL, "KILL"},
                                                             {SIGHUP, "HUP"},
                                                             {SIGUSR1, "USR1"},
                                                             {SIGUSR2, "USR2"},
                                                             {SIGSTOP, "STOP"},
                                                             {SIGCONT, "CONT"}});

/// Fails unless the process is still on a GPU, and its PID means the same here as to the agent.
Result<> CheckSignallable(const TopData& data, const Process& process);

/// Sends the signal only if the process with that PID still has the same start time and name.
Result<> SendSignal(const Process& process, int number);

}  // namespace gpuward::cli::top
