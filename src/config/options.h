// The settings that can be a flag, an environment variable or a key of the config file.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::config {

struct Option {
  std::string Flag() const;      ///< "--runtime-dir"
  std::string Variable() const;  ///< "GPUWARD_RUNTIME_DIR"

  std::string_view key;  ///< "runtime_dir", as in the file.
  std::string_view value_name;
  std::string_view help;
};

std::span<const Option> Options();

/// The options given on the command line, by key.
using Flags = std::map<std::string, std::string, std::less<>>;

/// Arguments that give another gpuward program the same flags.
std::vector<std::string> ToArguments(const Flags& flags);

// Lists of settings' flags, with spaces between.

/// What a program needs to find the agent's runtime directory.
inline constexpr std::string_view kFlagsToFindAgent = "--config --runtime-dir";
/// What an agent reads, also one that a command starts on demand.
inline constexpr std::string_view kFlagsOfAnyAgent =
    "--config --runtime-dir --state-dir --sysroot --proc-root --nvml-library --level-zero-library "
    "--node-name --simulate";
/// What `gpuward agent` reads besides.
inline constexpr std::string_view kFlagsOfLastingAgent = "--listen --interval --dcgm-counters";
/// What a program needs to reach the fleet's server. Its own host's is found in the state
/// directory.
inline constexpr std::string_view kFlagsToReachServer =
    "--config --state-dir --server --token-file --ca-file";

/// The settings whose flags are in the list, each once.
std::vector<const Option*> OptionsNamed(std::string_view list);

/// Declares the settings in the list to a CLI11 `App`, which then fills `flags`.
template <typename App>
void DeclareOptions(App& app, Flags& flags, std::string_view list) {
  for (const Option* option : OptionsNamed(list)) {
    app.template add_option_function<std::string>(
           option->Flag(),
           [&flags, option](const std::string& value) { flags[std::string(option->key)] = value; },
           std::string(option->help))
        ->type_name(std::string(option->value_name))
        ->take_last()
        ->group("Settings");
  }
}

}  // namespace gpuward::config
