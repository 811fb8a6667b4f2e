// What the graphs show: the agent's history, and then each snapshot as it comes.
#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward::cli::top {

enum class Graphed : std::uint8_t { kUtilization, kMemory, kPower, kTemperature };
constexpr auto WordsOf(Graphed) { return Words("Utilization", "Memory", "Power", "Temperature"); }

inline constexpr std::array<std::chrono::minutes, 4> kSpans{
    std::chrono::minutes(1), std::chrono::minutes(5), std::chrono::minutes(15),
    std::chrono::minutes(60)};

Metric MetricOf(Graphed graphed);

/// With what stands in for it on a GPU that does not have it.
Reading ReadingOf(const Readings& readings, Graphed graphed);

/// The value at the top of a device's graph. NaN if it has none of its own.
double ScaleOf(const Readings& readings, Graphed graphed);

struct Point {
  WallTime start;
  WallTime end;
  std::array<float, kWords<Graphed>.size()> values;  ///< NaN where there is none.
};

/// What stands for the UUID that a tile does not have.
std::string TileId(const Gpu& gpu, int tile);

/// Oldest first, by the UUID of a GPU or a partition.
using Tracks = std::map<std::string, std::deque<Point>, std::less<>>;

class History {
 public:
  /// The same snapshot may come again. What is older than the longest span is forgotten.
  void Record(const Node& node);

  /// For the time that they span, these take the place of what has been recorded here.
  void Merge(const Tracks& agents);

  /// The mean in each of `steps` equal parts of the span that ends at `now`. NaN where nothing is
  /// known. Steps keep their boundaries as time passes, so that a graph scrolls without flickering.
  std::vector<double> Resample(std::string_view uuid, Graphed graphed, WallTime now,
                               std::chrono::nanoseconds span, int steps) const;

  /// The last that was known, so that a graph keeps its scale when its device stops answering.
  double Scale(const std::string& uuid, Graphed graphed) const;

 private:
  void Append(const std::string& uuid, const Readings& readings, WallTime time);

  Tracks tracks_;
  std::map<std::pair<std::string, Graphed>, double> scales_;
  std::chrono::nanoseconds lifetime_{};  ///< Of a reading. A longer wait for the next is a gap.
};

}  // namespace gpuward::cli::top
