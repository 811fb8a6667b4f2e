// Creates and destroys MIG instances.
#pragma once

#include <string_view>

#include "control/command.h"
#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

bool IsMigOn(const NvmlLibrary& nvml, Device device);

/// Returns the GPU's profiles, and a value that lists the existing instances.
Result<SettingState> ReadInstances(const NvmlLibrary& nvml, Device device);

/// Creates a GPU instance with one compute instance for each profile in the list. If any creation
/// fails, the new instances are destroyed again.
Result<> CreateInstances(const NvmlLibrary& nvml, Device device, std::string_view profiles);

/// Destroys the instance with this UUID, or all instances if the UUID is empty. A GPU instance is
/// destroyed with its last compute instance.
Result<> DeleteInstances(const NvmlLibrary& nvml, Device device, std::string_view uuid);

}  // namespace gpuward::probe::nvidia
