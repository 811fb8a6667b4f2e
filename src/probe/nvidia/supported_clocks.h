// Reads which pairs of a memory clock and a core clock an NVIDIA GPU supports.
#pragma once

#include <vector>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// A GPU has up to a few thousand pairs, which a few runs describe because most steps are equal.
NvmlResult<std::vector<ClockRun>> ReadSupportedClocks(const NvmlLibrary& nvml, Device device);

}  // namespace gpuward::probe::nvidia
