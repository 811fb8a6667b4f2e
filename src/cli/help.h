// The parts of `--help` that span commands: the groups by task, and the examples.
#pragma once

#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

namespace gpuward::cli {

/// Lists each top-level command under the heading of its task. Call it once all commands are
/// declared, because a subcommand that is added later would inherit its parent's heading.
void GroupCommandsByTask(CLI::App& root);

/// Returns at least one example for each command. `gpuward --help` shows the first few.
std::vector<std::string_view> CommandExamples();

}  // namespace gpuward::cli
