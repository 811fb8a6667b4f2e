// Reads Intel GPUs, on i915 or xe. No Intel library is needed, but Level Zero adds more metrics.
#pragma once

#include <memory>
#include <string>

#include "probe/drm/driver.h"

namespace gpuward::probe::intel {

/// An empty `level_zero_library` disables Level Zero.
std::unique_ptr<VendorDriver> MakeDriver(drm::HostPaths paths, std::string level_zero_library);

}  // namespace gpuward::probe::intel
