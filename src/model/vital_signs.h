// The sensors of which a GPU that is awake and sound answers at least one, if it has any.
#pragma once

#include <algorithm>
#include <array>

#include "model/gpu.h"

namespace gpuward {

inline constexpr std::array kVitalSigns{Metric::kTemperature, Metric::kHotspotTemperature,
                                        Metric::kPower, Metric::kEnergy, Metric::kCoreClock};

inline bool HasVitalSign(const Readings& readings) {
  return std::ranges::any_of(kVitalSigns, [&](Metric sign) { return readings[sign].has_value(); });
}

/// How many vital signs are missing for that reason, on a GPU that gives none. Otherwise 0.
inline std::ptrdiff_t CountSilentSigns(const Readings& readings, Missing reason) {
  if (HasVitalSign(readings)) return 0;
  return std::ranges::count_if(kVitalSigns,
                               [&](Metric sign) { return IsAbsent(readings[sign], reason); });
}

}  // namespace gpuward
