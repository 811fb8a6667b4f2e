// Each device's last quarter of an hour, and the minutes, hours and days that are being summed up.
// It does no I/O and reads no clock.
//
// An era is a stretch of one agent's life in which nobody set the clock. Every summary belongs to
// one, so none is ever added to after a restart or a step of the clock, and none overlaps another
// of its era. Totals stay right even where two eras' times overlap.
#pragma once

#include <compare>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "usage/interval_builder.h"
#include "usage/summary.h"

namespace gpuward::agent {

inline constexpr std::chrono::minutes kFullResolutionFor{15};

/// `kFull` counts as a minute, the least that is stored.
std::chrono::seconds LengthOf(Resolution resolution);

/// The start of the minute, hour or day, in UTC.
WallTime Floor(WallTime time, Resolution resolution);

struct DeviceKey {
  std::string gpu;
  std::string partition;

  auto operator<=>(const DeviceKey&) const = default;
};

struct SummaryKey {
  Resolution resolution;
  WallTime start;
  DeviceKey device;
  std::int64_t era;

  auto operator<=>(const SummaryKey&) const = default;
};

/// Each replaces any earlier one with its key.
using Summaries = std::map<SummaryKey, Usage>;

class History {
 public:
  /// Adds the slices, and sets the node's peaks of memory and its busy times.
  void Take(Node& node, std::span<const DeviceInterval> intervals);

  /// Those that have changed since this was last called.
  Summaries TakeChanged();

  std::int64_t Era() const { return era_; }
  /// From this time on, the present era is in `Recent`.
  WallTime Seam() const { return seam_; }

  struct Track {
    std::deque<Interval> intervals;
    double busy_seconds = 0;
  };
  const std::map<DeviceKey, Track>& Recent() const { return tracks_; }

 private:
  void FollowClock(const Node& node);
  void Add(const DeviceKey& device, const Interval& interval);
  void Derive(const DeviceKey& device, WallTime now, Readings& readings);

  std::int64_t era_ = 0;
  WallTime boot_time_;
  WallTime seam_;
  std::map<DeviceKey, Track> tracks_;
  Summaries added_;  // To minutes, since the last `TakeChanged`.
  Summaries open_;   // Those that may yet be added to, as they stood then.
};

}  // namespace gpuward::agent
