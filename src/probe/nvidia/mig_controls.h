// Making and destroying MIG instances.
#pragma once

#include <string_view>

#include "model/control.h"
#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

bool IsMigOn(const Library& nvml, Device device);

/// Its value lists the instances that there are.
Checked<Knob> ReadInstances(const Library& nvml, Device device);

/// A GPU instance with one compute instance for each profile of the list: all of them, or none.
Checked<> CreateInstances(const Library& nvml, Device device, std::string_view profiles);

/// The one with this UUID, or with no UUID all. A GPU instance goes with its last compute instance.
Checked<> DeleteInstances(const Library& nvml, Device device, std::string_view uuid);

}  // namespace gpuward::probe::nvidia
