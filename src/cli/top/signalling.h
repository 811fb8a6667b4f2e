// Sends a signal to the process that a row shows, and never to another process with the same PID.
#pragma once

#include <string>

#include "base/error.h"
#include "cli/top/top_data.h"
#include "host/process_signals.h"

namespace gpuward::cli::top {

/// Fails unless the process is still on a GPU, and its PID means the same here as to the agent.
Result<> CheckSignallable(const TopData& data, const Process& process);

/// Sends the signal only if the process with that PID still has the same start time and name.
Result<> SendSignal(const Process& process, int number);

/// Has the agent write the signal to its audit log, and then sends it. A signal that cannot be
/// recorded is still sent, as `kill` would send it. Returns a sentence that says what happened.
std::string RecordAndSendSignal(const TopData& data, const Process& process,
                                const NamedSignal& signal);

}  // namespace gpuward::cli::top
