#include "usage/diagnosis/series.h"

#include <algorithm>

namespace gpuward {

float ActivityPoint::Load() const {
  const float sm_active = (*this)[Signal::kSmActive];
  return std::isnan(sm_active) ? (*this)[Signal::kUtilization] : sm_active;
}

void ActivityPoint::Add(const ActivityPoint& other) {
  if (other.seconds <= 0) return;
  start = seconds == 0 ? other.start : std::min(start, other.start);
  end = std::max(end, other.end);
  seconds += other.seconds;
  const auto weight = static_cast<float>(other.seconds / seconds);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float added = other.values[i];
    if (std::isnan(added)) continue;
    values[i] = std::isnan(values[i]) ? added : values[i] + (added - values[i]) * weight;
  }
}

}  // namespace gpuward
