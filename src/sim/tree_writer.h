// Writes a simulation's file tree to disk.
#pragma once

#include <string>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

/// Updates `root/`, and the descriptors under `proc/`, to match the state. Call it after every
/// change.
Result<> WriteTree(const std::string& directory, SimState& state);

Result<> WriteIfChanged(const std::string& path, std::string_view bytes);
Result<> UpdateSymlink(const std::string& target, const std::string& path);

}  // namespace gpuward::sim
