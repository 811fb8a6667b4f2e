// The readings that take a call or two and need no memory of earlier rounds.
#pragma once

#include <span>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

void ReadSensors(const Library& nvml, Device device, const Round& round, Readings& readings);

/// Part of `ReadSensors`, and good for a MIG handle too.
void ReadMemory(const Library& nvml, Device device, const Round& round, Readings& readings);
void ReadBar1(const Library& nvml, Device device, Readings& readings);
Reading MemoryUsed(const Library& nvml, Device device, const Round& round);

/// Reads the fields in one call, and gives each its own status even if the call as a whole fails.
void ReadFields(const Library& nvml, Device device, std::span<FieldValue> fields);
Reading ValueOf(const FieldValue& field, Unit unit = {});

}  // namespace gpuward::probe::nvidia
