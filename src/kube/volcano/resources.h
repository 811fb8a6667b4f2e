// Builds Volcano's three resources (vGPU count, memory and cores), and the annotation that lists
// the GPUs for the scheduler.
#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "kube/offer/devices.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::volcano {

/// Returns the GPU's memory in the units of vgpu-memory, or 0 if its size is not known.
std::int64_t UnitsOfMemory(const Gpu& gpu, double scaling, int factor);

/// Adds the resources to `offer` according to `offer.volcano`, and returns the node's annotation.
/// Fails and adds nothing if a list would be too large for kubelet, or if HAMi-core is needed and
/// missing.
Result<std::string> AddResources(std::span<const ListedDevice> gpus, Offer& offer);

}  // namespace gpuward::kube::volcano
