#include "cli/top/history.h"

#include <algorithm>
#include <cmath>

#include "cli/render/gpu_table.h"
#include "usage/interval_builder.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;

// Less than any interval, and more than the two clocks of a snapshot disagree by.
constexpr auto kSameRound = 50ms;

}  // namespace

Metric MetricOf(Graphed graphed) {
  constexpr std::array kMetrics{Metric::kUtilization, Metric::kMemoryUsed, Metric::kPower,
                                Metric::kTemperature};
  return kMetrics[static_cast<std::size_t>(graphed)];
}

Reading ReadingOf(const Readings& readings, Graphed graphed) {
  if (graphed == Graphed::kUtilization) return UtilizationIn(readings);
  const bool hotspot = graphed == Graphed::kTemperature && HasOnlyHotspot(readings);
  return readings[hotspot ? Metric::kHotspotTemperature : MetricOf(graphed)];
}

double ScaleOf(const Readings& readings, Graphed graphed) {
  if (graphed == Graphed::kUtilization) return 1;
  if (graphed == Graphed::kTemperature) return 100;
  const double most =
      readings[graphed == Graphed::kMemory ? Metric::kMemoryTotal : Metric::kPowerLimit].value_or(
          0);
  return most > 0 ? most : NAN;
}

std::string TileId(const Gpu& gpu, int tile) {
  return gpu.identity.uuid + "/" + std::to_string(tile);
}

void History::Record(const Node& node) {
  lifetime_ = node.max_age;
  for (auto& [uuid, points] : tracks_) {
    while (!points.empty() && points.front().end < node.time - kSpans.back()) points.pop_front();
    // The clock has been set back.
    while (!points.empty() && points.back().end > node.time + lifetime_) points.pop_back();
  }
  std::erase_if(tracks_, [](const auto& track) { return track.second.empty(); });
  std::erase_if(scales_, [&](const auto& scale) { return !tracks_.contains(scale.first.first); });
  for (const Gpu& gpu : node.gpus) {
    const WallTime time = IsUp(gpu) ? WallTimeOf(node, gpu.sample.read_at) : node.time;
    Append(gpu.identity.uuid, gpu.sample.readings, time);
    for (const Partition& partition : gpu.sample.partitions)
      Append(partition.uuid, partition.readings, time);
    for (int number = 0; const Tile& tile : gpu.sample.tiles)
      Append(TileId(gpu, number++), tile.readings, time);
  }
}

void History::Append(const std::string& uuid, const Readings& readings, WallTime time) {
  std::deque<Point>& points = tracks_[uuid];
  if (!points.empty() && time < points.back().end + kSameRound) return;
  const bool follows = !points.empty() && time - points.back().end <= lifetime_;
  Point point{follows ? points.back().end : time - kSameRound, time, {}};
  for (const Graphed graphed : kAll<Graphed>) {
    point.values[static_cast<std::size_t>(graphed)] =
        static_cast<float>(ReadingOf(readings, graphed).value_or(NAN));
    if (const double scale = ScaleOf(readings, graphed); !std::isnan(scale))
      scales_[{uuid, graphed}] = scale;
  }
  points.push_back(point);
}

double History::Scale(const std::string& uuid, Graphed graphed) const {
  const auto found = scales_.find({uuid, graphed});
  return found == scales_.end() ? NAN : found->second;
}

void History::Merge(const Tracks& agents) {
  for (const auto& [uuid, its] : agents) {
    if (its.empty()) continue;
    std::deque<Point>& points = tracks_[uuid];
    const auto first = std::ranges::upper_bound(points, its.front().start, {}, &Point::end);
    const auto after =
        std::ranges::upper_bound(first, points.end(), its.back().end, {}, &Point::end);
    if (after != points.end()) after->start = std::max(after->start, its.back().end);
    points.insert(points.erase(first, after), its.begin(), its.end());
  }
}

std::vector<double> History::Resample(std::string_view uuid, Graphed graphed, WallTime now,
                                      std::chrono::nanoseconds span, int steps) const {
  std::vector<double> means(steps, NAN);
  const auto track = tracks_.find(uuid);
  if (track == tracks_.end() || steps == 0) return means;
  const std::chrono::nanoseconds step = span / steps;
  const WallTime from((now.time_since_epoch() / step + 1 - steps) * step);
  const std::deque<Point>& points = track->second;

  std::vector<double> weights(steps);
  for (auto point = std::ranges::upper_bound(points, from, {}, &Point::end); point != points.end();
       ++point) {
    const double value = point->values[static_cast<std::size_t>(graphed)];
    if (std::isnan(value)) continue;
    // The latest reading holds until the next is overdue.
    const bool holds = point + 1 == points.end() && now - point->end <= lifetime_;
    const WallTime end =
        holds ? std::max(point->end, now + std::chrono::nanoseconds(1)) : point->end;
    for (auto i = std::max<std::int64_t>((point->start - from) / step, 0); i < steps; ++i) {
      const auto overlap =
          std::min(end, from + (i + 1) * step) - std::max(point->start, from + i * step);
      if (overlap <= 0ns) break;
      const auto weight = static_cast<double>(overlap.count());
      weights[i] += weight;
      means[i] = std::isnan(means[i]) ? value : means[i] + (value - means[i]) * weight / weights[i];
    }
  }
  return means;
}

}  // namespace gpuward::cli::top
