#include "agent/sampling/odometers.h"

#include "model/catalogue.h"

namespace gpuward::agent {

void Odometers::Correct(const std::string& uuid, Sample& sample) {
  Correct(uuid, -1, sample.readings);
  for (int number = 0; Tile & tile : sample.tiles) Correct(uuid, number++, tile.readings);
}

void Odometers::Correct(const std::string& uuid, int tile, Readings& readings) {
  for (const MetricInfo& metric : Catalogue()) {
    Reading& count = readings[metric.id];
    // Counts of errors have no unit, and an operator may clear them.
    if (metric.kind != Kind::kCounter || !count || UnitOf(metric).empty()) continue;
    Odometer& odometer = odometers_[{uuid, tile, metric.id}];
    // One that has lost less than half did not start from zero, and what it shows is not all new.
    if (*count < odometer.last)
      odometer.offset += odometer.last - (*count < odometer.last / 2 ? 0 : *count);
    odometer.last = *count;
    *count += odometer.offset;
  }
}

}  // namespace gpuward::agent
