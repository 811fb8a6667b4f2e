// Reads the NVIDIA metrics that need only a call or two, and no state from earlier rounds.
#pragma once

#include <span>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Reads the memory use and the utilization, which show whether the GPU is working.
void ReadUse(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Readings& readings);

/// Reads all the others. `readings` holds the previous round's values.
void ReadSensors(const NvmlLibrary& nvml, Device device, const RoundPlan& round,
                 Readings& readings);

/// These functions are parts of the two above that also accept a MIG instance's handle.
void ReadMemory(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Readings& readings);
void ReadBar1(const NvmlLibrary& nvml, Device device, Readings& readings);
Reading MemoryUsed(const NvmlLibrary& nvml, Device device, const RoundPlan& round);

FieldValue RequestFor(Field field, unsigned scope = 0);

/// Reads the fields in one call, and sets each field's status even if the whole call fails.
void ReadFields(const NvmlLibrary& nvml, Device device, std::span<FieldValue> fields);
Reading ValueOf(const FieldValue& field, UnitScale unit = {});

}  // namespace gpuward::probe::nvidia
