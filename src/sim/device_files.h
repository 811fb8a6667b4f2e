// Creates device files that a container runtime accepts for the simulated GPUs.
#pragma once

#include <string>

#include "base/error.h"
#include "sim/drm/tree.h"

namespace gpuward::sim {

/// Fills DIRECTORY/nodes/dev as the real drivers fill /dev. Each file has its own device number
/// that no driver uses, so a process that may open the file gets "No such device". Without
/// permission to create devices, plain files are created.
Result<> CreateDeviceFiles(const std::string& directory, const SimState& state,
                           const FileTree& tree);

}  // namespace gpuward::sim
