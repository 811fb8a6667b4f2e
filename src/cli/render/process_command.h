// Processes' command lines, as plain values. They are kept apart from `Process`, because that is
// stored and sent, and a command line can hold secrets.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "model/gpu.h"

namespace gpuward::cli {

/// A PID and a start time, which together identify one process.
using ProcessKey = std::pair<std::uint32_t, std::chrono::nanoseconds>;
inline ProcessKey KeyOf(const Process& process) { return {process.pid, process.started_at}; }

struct ProcessCommand {
  /// The program and its arguments, which may hold any bytes. Empty if they could not be read.
  std::vector<std::string> words = {};
  bool timed_out = false;
};

using CommandLines = std::map<ProcessKey, ProcessCommand>;

}  // namespace gpuward::cli
