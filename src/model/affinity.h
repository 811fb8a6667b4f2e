// Chooses the GPUs that are best connected to each other, for a pod or for `gpuward run --gpus`.
#pragma once

#include <span>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

/// A score for each pair of GPUs, which is higher if the two are better connected.
using Affinities = std::vector<std::vector<int>>;

/// Any direct link between two GPUs counts for more than any closeness on PCIe.
Affinities AffinitiesOf(std::span<const Gpu> gpus);

/// Chooses `count` of the `free` devices, or all if there are fewer, and returns their positions in
/// `free`. The set is the best connected one, counting its connections to the devices in `given`.
/// Among equal sets, it is the one that leaves the best devices for the next request.
///
/// A device is named by its GPU's row in `affinities`, so a GPU's partitions repeat a row.
std::vector<std::size_t> BestConnectedSet(const Affinities& affinities,
                                          std::span<const std::size_t> free, std::size_t count,
                                          std::span<const std::size_t> given = {});

}  // namespace gpuward
