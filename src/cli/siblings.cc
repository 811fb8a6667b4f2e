#include "cli/siblings.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/process.h"
#include "config/directories.h"

namespace gpuward::cli {
namespace {

constexpr auto kSiblings = Words("agent", "kube", "server", "sim");

struct Separated {
  config::Flags flags;
  std::vector<std::string> rest;
};

/// Takes the settings out, wherever they stand before a "--".
Separated Separate(std::span<const std::string> arguments) {
  Separated separated;
  auto next = arguments.begin();
  for (; next != arguments.end() && *next != "--"; ++next) {
    const std::size_t equals = next->find('=');
    const auto option =
        std::ranges::find(config::Options(), next->substr(0, equals), &config::Option::Flag);
    if (option == config::Options().end() ||
        (equals == std::string::npos && next + 1 == arguments.end())) {
      separated.rest.push_back(*next);
    } else {
      separated.flags[std::string(option->key)] =
          equals == std::string::npos ? *++next : next->substr(equals + 1);
    }
  }
  separated.rest.insert(separated.rest.end(), next, arguments.end());
  return separated;
}

/// The simulation that an agent with these settings runs, or would.
Result<std::string> SimulationDirectory(const config::Flags& flags) {
  const config::Config config = TRY(config::LoadToFindAgent(flags));
  for (const std::string& runtime_dir : config::RuntimeDirectories(config)) {
    std::string directory = runtime_dir + config::kSimulationDirectory;
    if (access(directory.c_str(), W_OK) == 0) return directory;
  }
  return TRY(config::PrepareRuntimeDirectory(config)) + config::kSimulationDirectory;
}

}  // namespace

Result<> BecomeSibling(std::span<const std::string> arguments) {
  auto [flags, rest] = Separate(arguments);
  // CLI11 would take the next word for the value of a "--flag=$UNSET".
  for (const config::Option& option : config::Options()) {
    const auto given = flags.find(option.key);
    if (given != flags.end() && given->second.empty())
      return Refuse(option.Flag() + ": the value is missing");
  }
  auto command = rest.begin();
  while (command != rest.end() && (*command == "--json" || command->starts_with("--gpu"))) {
    command += *command == "--gpu" && command + 1 != rest.end() ? 2 : 1;
  }
  if (command == rest.end() || std::ranges::count(kSiblings, *command) == 0) return {};
  // The options from before the command go after its own words.
  const std::string name = std::move(*command);
  std::rotate(rest.begin(), command, std::ranges::find(rest, "--"));
  rest.erase(rest.begin());
  rest.insert(rest.begin(), BesideThisProgram("gpuward-" + name));

  if (name != "sim") {
    std::ranges::move(config::ToArguments(flags), std::back_inserter(rest));
  } else if (!Environment("GPUWARD_SIM_DIR")) {
    setenv("GPUWARD_SIM_DIR", TRY(SimulationDirectory(flags)).c_str(), 1);
  }
  return Execute(rest);
}

}  // namespace gpuward::cli
