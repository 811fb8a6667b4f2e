// A simulation's directory: `state`, the libraries under `lib/`, processes under `proc/`, the
// kernel's log, and for AMD and Intel GPUs `sys` and `dev` under `root/`.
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

Result<SimState*> Attach(const std::string& directory);

/// Of NVML, the one that fits the driver's version, or none if the driver is absent.
Result<> LinkLibraries(const std::string& directory, const SimState& state);

/// Makes the process's entry under `proc/`. One with no name links to the real process.
/// `cgroup`, if there is one, replaces its own.
Result<> CreateProcEntry(const std::string& directory, std::uint32_t pid, std::string_view name,
                    std::uint32_t uid, std::string_view cgroup = {});

}  // namespace gpuward::sim
