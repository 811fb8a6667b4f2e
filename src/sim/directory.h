// A simulation's directory: `state`, the library under `lib/`, and a process tree under `proc/`.
#pragma once

#include <string>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

struct StartOptions {
  bool keep = false;  ///< A simulation of the same scenario that is already there goes on as it is.
  bool force = false;  ///< One that is in use is replaced, though its users stay with the old one.
};

Result<> Start(const std::string& directory, const std::string& scenario, StartOptions options);

Result<State*> Attach(const std::string& directory);

/// Installs the library that fits the driver's version, or removes it if the driver is absent.
Result<> LayLibrary(const std::string& directory, const State& state);

/// Makes the process's entry under `proc/`. One with no name is a link to the real process.
Result<> LayProcess(const std::string& directory, std::uint32_t pid, std::string_view name,
                    std::uint32_t uid);

}  // namespace gpuward::sim
