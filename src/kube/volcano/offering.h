// Volcano's three resources, and what its scheduler is told of the GPUs.
#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "kube/offer/offer.h"
#include "kube/offer/unit.h"

namespace gpuward::kube::volcano {

/// Returns the GPU's memory in the units of vgpu-memory, or 0 if its size is not known.
std::int64_t UnitsOfMemory(const Gpu& gpu, double scaling, int factor);

/// Adds the resources to `offer`, by its `volcano`, and gives the node's annotation. It fails, and
/// adds nothing, if kubelet or HAMi-core could not go along.
Result<std::string> AddResources(std::span<const Listed> gpus, Offer& offer);

}  // namespace gpuward::kube::volcano
