// Puts a simulation's tree on disk.
#pragma once

#include <string>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

/// Makes `root/`, and the descriptors under `proc/`, match the state. Call it after every change.
Result<> LayTree(const std::string& directory, State& state);

Result<> LayFile(const std::string& path, std::string_view bytes);
Result<> LayLink(const std::string& target, const std::string& path);

}  // namespace gpuward::sim
