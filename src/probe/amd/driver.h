// AMD's GPUs, from what amdgpu and KFD put in sysfs. No library of AMD's is needed.
#pragma once

#include <memory>

#include "probe/drm/driver.h"

namespace gpuward::probe::amd {

std::unique_ptr<VendorDriver> MakeDriver(drm::HostPaths paths);

}  // namespace gpuward::probe::amd
