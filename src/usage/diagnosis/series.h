// The recent readings of one job on one node, which the rules in rules.h judge. A series holds a
// few times the `min_duration` of a diagnosis, so its size does not grow with the job's length.
// These are plain values, and the functions do no I/O and read no clock.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "base/system/process_load.h"
#include "model/job_activity.h"

namespace gpuward {

/// What a point of a series holds. The last six are the shares of the time in which something held.
enum class Signal : std::uint8_t {
  kUtilization,
  kSmActive,
  kMemoryBusy,
  kMediaBusy,    ///< The utilization of the busiest video engine.
  kLinkTraffic,  ///< In bytes a second, in both directions together.
  kPcieTraffic,  ///< In bytes a second, in both directions together.
  kClock,
  kMaxClock,
  kPower,
  kTemperature,
  kPowerThrottled,
  kThermalThrottled,
  kLinkDegraded,
  kNeighbourActive,  ///< Somebody else's process was working on the device.
  kHasProcess,       ///< The job had a process on the device.
  kCountedAsBusy,    ///< Usage reports charge the time to this job alone, and not as idle.
};

/// One device's means over some time. A signal that had no reading is NaN.
struct ActivityPoint {
  ActivityPoint() { values.fill(NAN); }

  float operator[](Signal signal) const { return values[static_cast<std::size_t>(signal)]; }
  void Set(Signal signal, double value) {
    values[static_cast<std::size_t>(signal)] = static_cast<float>(value);
  }
  /// Returns the SM activity, or the utilization of a GPU that does not report its SM activity.
  float Load() const;
  /// Makes this point the mean of both points.
  void Add(const ActivityPoint& other);

  WallTime start;
  WallTime end;
  double seconds = 0;  ///< How much of the time from `start` to `end` had readings.
  WorkState state = WorkState::kUnknown;  ///< It is set once the point is complete.
  std::array<float, static_cast<std::size_t>(Signal::kCountedAsBusy) + 1> values;
};

/// The series of one GPU or partition, with what has to be remembered from before its first point.
struct DeviceSeries {
  JobGpu gpu;
  std::deque<ActivityPoint> points = {};
  ActivityPoint open = {};      ///< The readings that do not fill a point yet.
  ActivityPoint all_work = {};  ///< The mean of all the points in which the device was working.
  float settled_load = NAN;     ///< As in `GpuLoad`.
  /// When the device stopped working. It is empty while it works, and until the job first uses it.
  std::optional<WallTime> stalled_since = {};
  bool was_steady_before_stall = false;
  double longest_pause_seconds = 0;  ///< The longest stall after which the work went on.
};

/// The load of the job's processes in the time up to `end`.
struct HostPoint {
  WallTime end;
  ProcessLoad load;
};

/// The time scales of the rules, which all follow from the config's `jobs.diagnose_after`. The
/// comments give their values for the default of 4 minutes.
struct TimeScales {
  using Duration = std::chrono::nanoseconds;

  Duration Point() const { return min_duration / 48; }       ///< 5 seconds.
  Duration Evaluation() const { return min_duration / 24; }  ///< 10 seconds.
  /// 30 seconds, which evens out the steps of a training loop.
  Duration Bin() const { return min_duration / 8; }
  /// 3 minutes, over which GPUs are compared.
  Duration Comparison() const { return Bin() * kBinsInComparison; }
  Duration Retention() const { return min_duration * 3; }

  static constexpr int kBinsInComparison = 6;
  Duration min_duration = std::chrono::minutes(4);
};

}  // namespace gpuward
