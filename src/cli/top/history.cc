#include "cli/top/history.h"

#include <algorithm>
#include <cmath>

#include "cli/render/gpu_table.h"
#include "usage/interval_builder.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;

// This is less than any interval between rounds, and more than a snapshot's two clocks can differ.
constexpr auto kSameRound = 50ms;

}  // namespace

Metric MetricOf(GraphMetric graph_metric) {
  constexpr std::array kMetrics{Metric::kUtilization, Metric::kMemoryUsed, Metric::kPower,
                                Metric::kTemperature};
  return kMetrics[static_cast<std::size_t>(graph_metric)];
}

Reading ReadingOf(const Readings& readings, GraphMetric graph_metric) {
  if (graph_metric == GraphMetric::kUtilization) return UtilizationIn(readings);
  const bool hotspot = graph_metric == GraphMetric::kTemperature && HasOnlyHotspot(readings);
  return readings[hotspot ? Metric::kHotspotTemperature : MetricOf(graph_metric)];
}

double ScaleOf(const Readings& readings, GraphMetric graph_metric) {
  if (graph_metric == GraphMetric::kUtilization) return 1;
  if (graph_metric == GraphMetric::kTemperature) return 100;
  const double limit =
      readings[graph_metric == GraphMetric::kMemory ? Metric::kMemoryTotal : Metric::kPowerLimit]
          .value_or(0);
  return limit > 0 ? limit : NAN;
}

std::string TileId(const Gpu& gpu, int tile) {
  return gpu.identity.uuid + "/" + std::to_string(tile);
}

void GraphHistory::Record(const Node& node) {
  max_age_ = node.max_age;
  for (auto& [uuid, points] : tracks_) {
    while (!points.empty() && points.front().end < node.time - kSpans.back()) points.pop_front();
    // Points lie in the future if the clock has been set back.
    while (!points.empty() && points.back().end > node.time + max_age_) points.pop_back();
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

void GraphHistory::Append(const std::string& uuid, const Readings& readings, WallTime time) {
  std::deque<GraphPoint>& points = tracks_[uuid];
  if (!points.empty() && time < points.back().end + kSameRound) return;
  const bool follows = !points.empty() && time - points.back().end <= max_age_;
  GraphPoint point{follows ? points.back().end : time - kSameRound, time, {}};
  for (const GraphMetric graph_metric : kAllValues<GraphMetric>) {
    point.values[static_cast<std::size_t>(graph_metric)] =
        static_cast<float>(ReadingOf(readings, graph_metric).value_or(NAN));
    if (const double scale = ScaleOf(readings, graph_metric); !std::isnan(scale))
      scales_[{uuid, graph_metric}] = scale;
  }
  points.push_back(point);
}

double GraphHistory::Scale(const std::string& uuid, GraphMetric graph_metric) const {
  const auto found = scales_.find({uuid, graph_metric});
  return found == scales_.end() ? NAN : found->second;
}

void GraphHistory::Merge(const PointsByDevice& from_agent) {
  for (const auto& [uuid, new_points] : from_agent) {
    if (new_points.empty()) continue;
    std::deque<GraphPoint>& points = tracks_[uuid];
    const auto first =
        std::ranges::upper_bound(points, new_points.front().start, {}, &GraphPoint::end);
    const auto after =
        std::ranges::upper_bound(first, points.end(), new_points.back().end, {}, &GraphPoint::end);
    if (after != points.end()) after->start = std::max(after->start, new_points.back().end);
    points.insert(points.erase(first, after), new_points.begin(), new_points.end());
  }
}

std::vector<double> GraphHistory::Resample(std::string_view uuid, GraphMetric graph_metric,
                                           WallTime now, std::chrono::nanoseconds span,
                                           int steps) const {
  std::vector<double> means(steps, NAN);
  const auto track = tracks_.find(uuid);
  if (track == tracks_.end() || steps == 0) return means;
  const std::chrono::nanoseconds step = span / steps;
  const WallTime from((now.time_since_epoch() / step + 1 - steps) * step);
  const std::deque<GraphPoint>& points = track->second;

  std::vector<double> weights(steps);
  for (auto point = std::ranges::upper_bound(points, from, {}, &GraphPoint::end);
       point != points.end(); ++point) {
    const double value = point->values[static_cast<std::size_t>(graph_metric)];
    if (std::isnan(value)) continue;
    // The latest reading holds until the next is overdue.
    const bool holds = point + 1 == points.end() && now - point->end <= max_age_;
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
