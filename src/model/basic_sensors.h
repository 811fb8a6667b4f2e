// Detects a GPU that has stopped answering. A GPU that is awake and working returns a value from at
// least one of its basic sensors, unless it has none of them.
#pragma once

#include <algorithm>
#include <array>

#include "model/gpu.h"

namespace gpuward {

inline constexpr std::array kBasicSensors{Metric::kTemperature, Metric::kHotspotTemperature,
                                          Metric::kPower, Metric::kEnergy, Metric::kCoreClock};

inline bool HasBasicSensorValue(const Readings& readings) {
  return std::ranges::any_of(kBasicSensors,
                             [&](Metric sensor) { return readings[sensor].has_value(); });
}

/// Returns how many basic sensors are missing for `reason`, or 0 if any basic sensor has a value.
inline std::ptrdiff_t CountMissingBasicSensors(const Readings& readings, Missing reason) {
  if (HasBasicSensorValue(readings)) return 0;
  return std::ranges::count_if(kBasicSensors,
                               [&](Metric sensor) { return IsAbsent(readings[sensor], reason); });
}

}  // namespace gpuward
