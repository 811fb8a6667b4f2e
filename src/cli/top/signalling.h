// Signalling the process that a row shows, and never another.
#pragma once

#include <array>
#include <csignal>
#include <string_view>

#include "base/error.h"
#include "cli/top/top_data.h"

namespace gpuward::cli::top {

struct Signal {
  int number;
  std::string_view name;
};

inline constexpr auto kSignals = std::to_array<Signal>({{SIGTERM, "TERM"},
                                                        {SIGINT, "INT"},
                                                        {SIGKILL, "KILL"},
                                                        {SIGHUP, "HUP"},
                                                        {SIGUSR1, "USR1"},
                                                        {SIGUSR2, "USR2"},
                                                        {SIGSTOP, "STOP"},
                                                        {SIGCONT, "CONT"}});

/// Whether the process is on a GPU now, and its PID means the same here as to the agent.
Result<> CheckSignallable(const Scene& scene, const Process& process);

/// Only if the holder of its PID has its start time and its name.
Result<> SendSignal(const Process& process, int number);

}  // namespace gpuward::cli::top
