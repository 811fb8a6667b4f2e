// Reads an NVIDIA GPU's NUMA node, CPUs and NVLinks.
#pragma once

#include <span>
#include <string>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Sets the sample's topology, and `active_links`.
void ReadTopology(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Sample& sample);

/// Formats the set bits of a mask as ranges, such as "0-47,96-143".
std::string RangesOf(std::span<const unsigned long> mask);

}  // namespace gpuward::probe::nvidia
