#include "probe/intel/tiles.h"

#include <vector>

namespace gpuward::probe::intel {

void StoreByTile(Sample& sample, Metric metric, Combination how,
                 std::span<const TileReading> parts) {
  const auto combine = [&](auto counts) {
    std::vector<Reading> readings;
    for (const TileReading& part : parts) {
      if (counts(part.tile)) readings.push_back(part.reading);
    }
    return Combine(how, readings);
  };
  sample.readings[metric] =
      Either(combine([](std::optional<int> tile) { return !tile; }),
             combine([](std::optional<int> tile) { return tile.has_value(); }));
  for (int number = 0; Tile & tile : sample.tiles) {
    tile.readings[metric] = combine([&](std::optional<int> its) { return its == number; });
    ++number;
  }
}

}  // namespace gpuward::probe::intel
