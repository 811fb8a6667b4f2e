#include "probe/measure.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/time/clock.h"

namespace gpuward::probe {

double ShareOfTime(double quotient) { return std::round(std::min(quotient, 1.0) * 1e4) / 1e4; }

Reading Combine(Combination how, std::span<const Reading> parts) {
  double sum = 0;
  double max = -HUGE_VAL;
  int count = 0;
  for (const Reading& part : parts) {
    if (IsAbsent(part, Missing::kNotSupported)) continue;
    if (!part) return part;
    sum += *part;
    max = std::max(max, *part);
    ++count;
  }
  if (count == 0) return Absent(Missing::kNotSupported);
  if (how == Combination::kMax) return max;
  return how == Combination::kSum ? sum : sum / count;
}

Reading CounterRate::Update(const Reading& count, std::chrono::nanoseconds now) {
  const auto before = std::exchange(count_, count ? std::optional(*count) : std::nullopt);
  const double seconds = Seconds(now - std::exchange(counted_at_, now));
  if (!count) return count;
  if (!before || *count < *before || seconds <= 0) return Absent(Missing::kStale);
  return std::round((*count - *before) / seconds * steps_) / steps_;
}

}  // namespace gpuward::probe
