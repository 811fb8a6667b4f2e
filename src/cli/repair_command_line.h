// Declares `gpuward repair`, its subcommands and their options.
#pragma once

#include "cli/command_registry.h"

namespace gpuward::cli {

/// `of_changes` are the common options of a command that changes GPUs. `common` is where the
/// registry puts their values.
void DeclareRepairCommands(CommandRegistry& registry, CLI::App& root,
                           const AcceptedOptions& of_changes, const CommonOptions& common);

}  // namespace gpuward::cli
