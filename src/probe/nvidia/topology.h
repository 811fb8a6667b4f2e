// Where a GPU sits: its NUMA node, its CPUs and its NVLinks.
#pragma once

#include <span>
#include <string>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Sets the sample's wiring, and `active_links`.
void ReadTopology(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Sample& sample);

/// The set bits of a mask, as "0-47,96-143".
std::string RangesOf(std::span<const unsigned long> mask);

}  // namespace gpuward::probe::nvidia
