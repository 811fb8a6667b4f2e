// Combines the readings of a GPU's components into a value for each tile and a value for the whole
// GPU. A tile is one of the dies of an Intel GPU.
#pragma once

#include <optional>
#include <span>

#include "model/gpu.h"
#include "probe/measure.h"

namespace gpuward::probe::intel {

struct TileReading {
  /// The tile is empty if the reading is for the whole GPU, or if the GPU has a single tile.
  std::optional<int> tile;
  Reading reading;
};

/// Stores the metric for the GPU and for each tile. The GPU's value comes from the readings that
/// have no tile, or otherwise from all tiles' readings.
void StoreByTile(Sample& sample, Metric metric, Combination how,
                 std::span<const TileReading> parts);

}  // namespace gpuward::probe::intel
