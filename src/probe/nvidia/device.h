// One NVIDIA GPU.
#pragma once

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

std::expected<std::unique_ptr<probe::Device>, Fault> OpenDevice(const Library& nvml, int ordinal);

}  // namespace gpuward::probe::nvidia
