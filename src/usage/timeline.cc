#include "usage/timeline.h"

#include <algorithm>

namespace gpuward {
namespace {

constexpr std::array kMeans{&Timeline::utilization, &Timeline::sm_active, &Timeline::power_watts};

/// One step of a timeline, or some time that is to be added to a step.
struct Point {
  float seconds = 0;
  std::array<float, kMeans.size()> means = {};
  float peak_memory_bytes = NAN;
};

void Resize(Timeline& timeline, std::size_t points) {
  timeline.seconds.resize(points, 0);
  for (const auto list : kMeans) (timeline.*list).resize(points, NAN);
  timeline.peak_memory_bytes.resize(points, NAN);
}

void AddToStep(Timeline& timeline, std::size_t step, const Point& point) {
  if (point.seconds <= 0) return;
  if (step >= timeline.seconds.size()) Resize(timeline, step + 1);
  timeline.seconds[step] += point.seconds;
  const float weight = point.seconds / timeline.seconds[step];
  for (std::size_t i = 0; i < kMeans.size(); ++i) {
    if (std::isnan(point.means[i])) continue;
    float& mean = (timeline.*kMeans[i])[step];
    mean = std::isnan(mean) ? point.means[i] : mean + (point.means[i] - mean) * weight;
  }
  timeline.peak_memory_bytes[step] =
      std::fmax(timeline.peak_memory_bytes[step], point.peak_memory_bytes);
}

Timeline WithDoubledStep(const Timeline& fine) {
  Timeline coarse{.step_seconds = 2 * fine.step_seconds};
  for (std::size_t step = 0; step < fine.seconds.size(); ++step) {
    AddToStep(coarse, step / 2,
              {fine.seconds[step],
               {fine.utilization[step], fine.sm_active[step], fine.power_watts[step]},
               fine.peak_memory_bytes[step]});
  }
  return coarse;
}

}  // namespace

bool Timeline::IsConsistent() const {
  const auto has_all_points = [&](auto list) { return (this->*list).size() == seconds.size(); };
  return step_seconds >= kFirstStepSeconds && std::isfinite(step_seconds) &&
         seconds.size() <= kMaxPoints && std::ranges::all_of(kMeans, has_all_points) &&
         has_all_points(&Timeline::peak_memory_bytes);
}

void Timeline::Add(double offset_seconds, const Interval& interval) {
  if (!interval.has_readings) return;
  if (!IsConsistent()) *this = {.step_seconds = kFirstStepSeconds};
  const double start = std::max(offset_seconds, 0.0);
  const double end = start + interval.Seconds();
  while (end > step_seconds * kMaxPoints) *this = WithDoubledStep(*this);

  const auto value = [&](Metric metric) {
    return static_cast<float>(interval[metric].value_or(NAN));
  };
  Point point{
      .means = {value(Metric::kUtilization), value(Metric::kSmActive), value(Metric::kPower)},
      .peak_memory_bytes = static_cast<float>(interval.memory_peak)};
  for (auto step = static_cast<std::size_t>(start / step_seconds); step < kMaxPoints; ++step) {
    const double step_start = static_cast<double>(step) * step_seconds;
    if (step_start >= end) break;
    point.seconds =
        static_cast<float>(std::min(end, step_start + step_seconds) - std::max(start, step_start));
    AddToStep(*this, step, point);
  }
}

}  // namespace gpuward
