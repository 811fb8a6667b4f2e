// The subcommands of nvidia-smi: dmon, pmon, topo, nvlink and mig. A subcommand parses its flags
// and formats its output. Its caller reads the snapshot, selects the GPUs and prints.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "compat/device_listing.h"

namespace gpuward::compat::smi {

struct SubcommandOutput {
  std::string text;
  /// `kNotFound` and the like tell the caller which of nvidia-smi's exit statuses to use.
  nvml::Return status = nvml::Return::kSuccess;
  std::optional<Error> problem = {};  ///< What to say on standard error.
};

/// A subcommand's parsed command line.
struct Subcommand {
  /// Formats one sample of the selected GPUs. It is empty if the command line asks for `help`.
  std::function<SubcommandOutput(const DeviceListing&, std::span<const ListingEntry>)> format = {};
  std::string_view help = {};
  std::vector<std::string> ids = {};  ///< The values of --id. Empty selects every GPU.
  std::optional<std::chrono::milliseconds> loop = {};  ///< The interval, if the output repeats.
  std::optional<unsigned> count = {};  ///< The number of samples after which the loop ends.
  std::string filename = {};           ///< The file that takes the place of standard output.
  bool lists_processes = false;        ///< Whether hidden processes are an error.
};

/// Returns whether the first argument is the name of one of these subcommands.
bool StartsWithSubcommand(std::span<char* const> arguments);

/// Parses a command line for which `StartsWithSubcommand` is true.
Result<Subcommand> ParseSubcommand(std::span<char* const> arguments);

// Each of these parses the arguments that follow the subcommand's name.
Result<Subcommand> ParseDmon(std::span<char* const> arguments);
Result<Subcommand> ParsePmon(std::span<char* const> arguments);
Result<Subcommand> ParseTopo(std::span<char* const> arguments);
Result<Subcommand> ParseNvlink(std::span<char* const> arguments);
Result<Subcommand> ParseMig(std::span<char* const> arguments);

}  // namespace gpuward::compat::smi
