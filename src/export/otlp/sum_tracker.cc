#include "export/otlp/sum_tracker.h"

namespace gpuward::exporter::otlp {

std::optional<SumPoint> SumTracker::AddTotal(const std::string& series, double total, WallTime now,
                                             Temporality temporality,
                                             std::optional<WallTime> zero_at) {
  // A delta may not reach back beyond the previous push, as an earlier agent may have sent that
  // part.
  if (zero_at && temporality == Temporality::kDelta) zero_at = last_push_;
  const Series first = zero_at ? Series{*zero_at, *zero_at, 0} : Series{now, now, total};
  Series& known = series_.try_emplace(series, first).first->second;
  // The clock has been set back, and a point may not end before it starts.
  if (now < known.last_time) known = {now, now, total};
  if (total < known.last_total) known = {known.last_time, known.last_time, 0};
  const Series before = std::exchange(known, {known.start, now, total});
  if (temporality == Temporality::kCumulative) return SumPoint{before.start, total};
  if (before.last_time == now) return std::nullopt;
  return SumPoint{before.last_time, total - before.last_total};
}

WallTime SumTracker::StartOfLevel(const std::string& series, WallTime now) {
  return AddTotal(series, 0, now, Temporality::kCumulative).value_or(SumPoint{now, 0}).start;
}

void SumTracker::FinishPush(WallTime now) {
  last_push_ = now;
  // This is longer than the longest interval between two pushes.
  constexpr std::chrono::hours kLifetime{3};
  std::erase_if(series_,
                [&](const auto& entry) { return now - entry.second.last_time > kLifetime; });
}

}  // namespace gpuward::exporter::otlp
