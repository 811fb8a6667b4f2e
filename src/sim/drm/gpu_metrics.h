// Generates amdgpu's binary table of sensors: version 1.7 for a GPU that can be partitioned, and
// otherwise version 1.3.
#pragma once

#include <string>

#include "sim/state.h"

namespace gpuward::sim {

std::string GpuMetrics(const SimGpu& gpu, double seconds);

}  // namespace gpuward::sim
