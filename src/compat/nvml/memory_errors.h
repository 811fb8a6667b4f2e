// Reads ECC errors in the terms in which NVML asks for them.
#pragma once

#include "compat/device_listing.h"

namespace gpuward::compat {

/// Returns the count of one kind of error in one kind of memory. `error` and `counter` must be
/// values that their enums name.
gpuward_reading ErrorsAt(const gpuward_device& device, nvml::EccError error,
                         nvml::EccCounter counter, nvml::MemoryLocation location);

}  // namespace gpuward::compat
