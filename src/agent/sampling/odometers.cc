#include "agent/sampling/odometers.h"

#include "model/catalogue/catalogue.h"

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
    count = odometers_[{uuid, tile, metric.id}].Advance(*count);
  }
}

double Odometers::Odometer::Advance(double count) {
  if (count == last) return count + offset;
  // A count that is at once back where it was had one bad read, and no reset.
  if (fell_from > 0 && count >= fell_from + last) offset -= fell_from;
  fell_from = count < last / 2 ? last : 0;
  // One that has lost less than half did not start from zero, and what it shows is not all new.
  if (count < last) offset += fell_from > 0 ? last : last - count;
  last = count;
  return count + offset;
}

}  // namespace gpuward::agent
