// What DCGM says about a GPU's CPUs and NVLinks. These functions keep no state.
#pragma once

#include <bitset>
#include <optional>

#include "model/gpu.h"

namespace gpuward {

using CpuMask = std::bitset<2048>;

/// Returns the CPUs that are nearest to the GPU. The mask is empty if they are not known.
CpuMask NearestCpus(const Gpu& gpu);

/// Whether the GPU's links could be read, or its driver says that it has none.
bool HasKnownLinks(const Gpu& gpu);

/// Whether links join the two GPUs. Returns nothing while either GPU's links cannot be read.
std::optional<bool> AreLinked(const Gpu& a, const Gpu& b);

/// Whether the NVLink port is up. Returns nothing if the GPU has no such port, or while its links
/// cannot be read.
std::optional<bool> IsPortUp(const Gpu& gpu, int port);

/// Returns a counter of one NVLink port.
std::optional<double> PortCountOf(const Gpu& gpu, PortCounter counter, int port);

/// Returns the sum of a counter over the NVLink ports that have it.
std::optional<double> PortCountSum(const Gpu& gpu, PortCounter counter);

}  // namespace gpuward
