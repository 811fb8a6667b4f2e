// Counts a GPU's links to other GPUs, and knows when the count says nothing about the hardware.
#pragma once

#include <optional>

#include "model/gpu.h"

namespace gpuward {

/// MIG mode turns a GPU's links off. If its collector is disabled, the missing links give it away.
bool MayBeInMigMode(const Gpu& gpu);

/// Whether the metric is missing for a reason that will pass, so that nothing can be concluded.
bool IsUnreadable(const Gpu& gpu, Metric metric);

/// Returns how many GPU-to-GPU links are up, or nothing if that is unknown or they are turned off.
std::optional<int> CountLinksUp(const Gpu& gpu);

}  // namespace gpuward
