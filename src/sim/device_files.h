// Device files that a container runtime will accept for the simulated GPUs.
#pragma once

#include <string>

#include "base/error.h"
#include "sim/drm/tree.h"

namespace gpuward::sim {

/// Lays out DIRECTORY/nodes/dev as the drivers lay out /dev. Each file has a number of its own
/// that no driver has, so whoever may open it is told "No such device". Without the right to make
/// devices, they are plain files.
Result<> CreateDeviceFiles(const std::string& directory, const SimState& state, const FileTree& tree);

}  // namespace gpuward::sim
