// Intel's GPUs, on i915 or xe. No library of Intel's is needed, but Level Zero adds to them.
#pragma once

#include <memory>
#include <string>

#include "probe/drm/driver.h"

namespace gpuward::probe::intel {

/// An empty `level_zero_library` leaves Level Zero off.
std::unique_ptr<VendorDriver> MakeDriver(drm::HostPaths paths, std::string level_zero_library);

}  // namespace gpuward::probe::intel
