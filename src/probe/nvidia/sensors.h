// The readings that take a call or two and need no memory of earlier rounds.
#pragma once

#include <span>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

void ReadSensors(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Readings& readings);

/// Part of `ReadSensors`, and good for a MIG handle too.
void ReadMemory(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Readings& readings);
void ReadBar1(const NvmlLibrary& nvml, Device device, Readings& readings);
Reading MemoryUsed(const NvmlLibrary& nvml, Device device, const RoundPlan& round);

/// Reads the fields in one call, and gives each its own status even if the call as a whole fails.
void ReadFields(const NvmlLibrary& nvml, Device device, std::span<FieldValue> fields);
Reading ValueOf(const FieldValue& field, UnitScale unit = {});

}  // namespace gpuward::probe::nvidia
