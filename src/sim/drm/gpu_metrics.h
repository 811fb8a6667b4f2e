// amdgpu's binary table of sensors: version 1.7 on a GPU that can be partitioned, otherwise 1.3.
#pragma once

#include <string>

#include "sim/state.h"

namespace gpuward::sim {

std::string GpuMetrics(const SimGpu& gpu, double seconds);

}  // namespace gpuward::sim
