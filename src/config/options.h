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
  bool agent_only = false;
};

std::span<const Option> Options();

/// The options given on the command line, by key.
using Flags = std::map<std::string, std::string, std::less<>>;

/// Arguments that give another gpuward program the same flags.
std::vector<std::string> ToArguments(const Flags& flags);

/// Declares it to a CLI11 `App`, which then fills `flags`.
template <typename App>
auto* DeclareOption(App& app, Flags& flags, const Option& option) {
  return app
      .template add_option_function<std::string>(
          option.Flag(),
          [&flags, &option](const std::string& value) { flags[std::string(option.key)] = value; },
          std::string(option.help))
      ->type_name(std::string(option.value_name))
      ->take_last();
}

template <typename App>
void DeclareOptions(App& app, Flags& flags, bool for_agent) {
  for (const Option& option : Options())
    DeclareOption(app, flags, option)->group(option.agent_only && !for_agent ? "" : "Settings");
}

}  // namespace gpuward::config
