// The data behind `top`'s graphs: the agent's stored history, followed by each snapshot as it
// arrives. Only the main thread uses a `GraphHistory`.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward::cli::top {

/// The quantities that a graph can show.
enum class GraphMetric : std::uint8_t { kUtilization, kMemory, kPower, kTemperature };
constexpr auto EnumNamesOf(GraphMetric) {
  return NameList("Utilization", "Memory", "Power", "Temperature");
}

/// The lengths of time that a graph can show, one for each zoom level.
inline constexpr std::array<std::chrono::minutes, 4> kSpans{
    std::chrono::minutes(1), std::chrono::minutes(5), std::chrono::minutes(15),
    std::chrono::minutes(60)};

Metric MetricOf(GraphMetric graph_metric);

/// Returns the reading, or its substitute on a GPU that lacks it, such as the hotspot temperature.
Reading ReadingOf(const Readings& readings, GraphMetric graph_metric);

/// Returns the value at the top of a device's graph, or NaN if the device reports no maximum.
double ScaleOf(const Readings& readings, GraphMetric graph_metric);

struct GraphPoint {
  WallTime start;
  WallTime end;
  std::array<float, kEnumNames<GraphMetric>.size()> values;  ///< NaN marks a missing value.
};

/// Returns an ID for a tile, which has no UUID.
std::string TileId(const Gpu& gpu, int tile);

/// Each device's points, oldest first. The key is a UUID or a `TileId`.
using PointsByDevice = std::map<std::string, std::deque<GraphPoint>, std::less<>>;

class GraphHistory {
 public:
  /// A repeated snapshot is ignored. Points older than the longest span are dropped.
  void Record(const Node& node);

  /// The agent's points replace the recorded points for the time that they cover.
  void Merge(const PointsByDevice& from_agent);

  /// Returns the mean of each of `steps` equal parts of the span that ends at `now`, or NaN for a
  /// part without data. The parts keep their boundaries over time, so that a graph scrolls without
  /// flickering.
  std::vector<double> Resample(std::string_view uuid, GraphMetric graph_metric, WallTime now,
                               std::chrono::nanoseconds span, int steps) const;

  /// Returns the last known scale, so that a graph keeps it when its device stops answering.
  double Scale(const std::string& uuid, GraphMetric graph_metric) const;

 private:
  void Append(const std::string& uuid, const Readings& readings, WallTime time);

  PointsByDevice tracks_;
  std::map<std::pair<std::string, GraphMetric>, double> scales_;
  std::chrono::nanoseconds max_age_{};  ///< How long a reading stays valid. A longer wait is a gap.
};

}  // namespace gpuward::cli::top
