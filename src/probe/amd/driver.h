// Reads AMD GPUs from the files that amdgpu and KFD (AMD's compute driver) put in sysfs. No AMD
// library is needed.
#pragma once

#include <memory>

#include "probe/drm/driver.h"

namespace gpuward::probe::amd {

std::unique_ptr<VendorDriver> MakeDriver(drm::HostPaths paths);

}  // namespace gpuward::probe::amd
