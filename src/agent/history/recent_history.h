// Keeps each device's intervals of the last quarter of an hour in memory, at full resolution. It
// does no I/O, reads no clock, and is used by one thread.
//
// An era is a period of one agent's life in which nobody set the wall clock. Every stored summary
// belongs to one era. A summary is therefore never extended after a restart or a step of the clock,
// and totals stay right even if the times of two eras overlap.
#pragma once

#include <compare>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "usage/interval_builder.h"
#include "usage/summary.h"

namespace gpuward::agent {

inline constexpr std::chrono::minutes kFullResolutionFor{15};

/// Returns the length of one summary. `kFull` counts as a minute, the finest that is stored.
std::chrono::seconds LengthOf(Resolution resolution);

/// Returns the start of the minute, hour or day that holds `time`, in UTC.
WallTime Floor(WallTime time, Resolution resolution);

/// Names a device in history by its UUIDs. Unlike a `DeviceRef`, it outlives the device.
struct DeviceKey {
  std::string gpu;
  std::string partition;  ///< It is empty for a whole GPU.

  auto operator<=>(const DeviceKey&) const = default;
};

/// Returns the key under which history keeps the interval. It returns nothing for a gap whose
/// energy is unknown, because such an interval holds no information.
std::optional<DeviceKey> HistoryKeyOf(const DeviceInterval& device);

class RecentHistory {
 public:
  /// What is kept of one device.
  struct Track {
    std::deque<Interval> intervals;
    double busy_seconds = 0;  ///< The running total since the agent first saw the device.
  };

  /// Adds the intervals, and sets each device's peak memory and busy time in `node`.
  void Annotate(Node& node, std::span<const DeviceInterval> intervals);

  std::int64_t Era() const { return era_; }
  /// Returns the time from which `Tracks` covers the present era. Earlier times are only in the
  /// stored summaries.
  WallTime Seam() const { return seam_; }
  const std::map<DeviceKey, Track>& Tracks() const { return tracks_; }

 private:
  /// Starts a new era if the wall clock has been set, and advances `seam_`.
  void FollowClock(const Node& node);
  void SetDerivedReadings(const DeviceKey& device, WallTime now, Readings& readings);

  std::int64_t era_ = 0;
  WallTime boot_time_;
  WallTime seam_;
  std::map<DeviceKey, Track> tracks_;
};

}  // namespace gpuward::agent
