// Declares gpuward's commands and their options, and runs the command that the user typed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "cli/source/node_source.h"

namespace gpuward::cli {

/// A command that works in the same way on this node and on nodes of the fleet.
using SourceCommand = std::function<Result<ExitStatus>(NodeSource&)>;

/// A parsed command that the program `gpuward` cannot run by itself, because the command needs the
/// fleet's server or is `top`.
struct DelegatedCommand {
  std::string name;  ///< Such as "list" or "nodes drain".
  const CommonOptions& common;
  const ForwardedParameters& parameters;
  /// Set if the command only needs to be given the fleet as its source.
  SourceCommand run_on_source;
};

using DelegateHandler = std::function<Result<ExitStatus>(const DelegatedCommand&)>;

/// Parses `words`, and runs the command or passes it to `delegate`. For a delegated command,
/// `gpuward` executes gpuward-fleet or gpuward-top, which calls this function with its own handler.
/// A program may call it only once.
Result<ExitStatus> RunCommandLine(const std::vector<std::string>& words, DelegateHandler delegate);

}  // namespace gpuward::cli
