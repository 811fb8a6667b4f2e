// Readings that are taken for parts of a GPU, and reported for each tile and for the whole.
#pragma once

#include <optional>
#include <span>

#include "model/gpu.h"
#include "probe/measure.h"

namespace gpuward::probe::intel {

struct TileReading {
  std::optional<int> tile;  ///< None if it is of the whole GPU, or of one that is one tile.
  Reading reading;
};

/// Parts that are of the whole GPU count for it in place of the tiles'.
void StoreByTile(Sample& sample, Metric metric, Combination how, std::span<const TileReading> parts);

}  // namespace gpuward::probe::intel
