// The commands' names and options, and which code each runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/commands/commands.h"

namespace gpuward::cli {

/// A command that needs the fleet's server, or `top`, which may.
struct FleetCall {
  std::string command;  ///< Such as "list" or "nodes drain".
  const Invocation& invocation;
  const Period& period;
  const ControlOptions& control;  ///< Of a command that changes GPUs.
  const Given& given;
  bool follow;
};

/// Whether an option names the fleet's nodes or its server, as opposed to this node.
bool MeansFleet(const Invocation& invocation);

Result<ExitStatus> RunCommandLine(const std::vector<std::string>& words,
                                  std::function<Result<ExitStatus>(const FleetCall&)> on_fleet);

}  // namespace gpuward::cli
