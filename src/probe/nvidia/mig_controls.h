// Making and destroying MIG instances.
#pragma once

#include <string_view>

#include "control/command.h"
#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

bool IsMigOn(const NvmlLibrary& nvml, Device device);

/// Its value lists the instances that there are.
Result<SettingState> ReadInstances(const NvmlLibrary& nvml, Device device);

/// A GPU instance with one compute instance for each profile of the list: all of them, or none.
Result<> CreateInstances(const NvmlLibrary& nvml, Device device, std::string_view profiles);

/// The one with this UUID, or with no UUID all. A GPU instance goes with its last compute instance.
Result<> DeleteInstances(const NvmlLibrary& nvml, Device device, std::string_view uuid);

}  // namespace gpuward::probe::nvidia
