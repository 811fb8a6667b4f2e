// Gives the points of a sum the start times that OTLP requires, and turns totals into deltas. It
// does no I/O and reads no clock.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/otlp.h"

namespace gpuward::exporter::otlp {

struct SumPoint {
  WallTime start;
  double value;

  bool operator==(const SumPoint&) const = default;
};

/// Nobody knows when most of a GPU's counters were zero. OpenTelemetry's data model then has the
/// first point start at its own time, so that the total until then does not count as an increase.
class SumTracker {
 public:
  /// Returns the point for a counter's new total, or nothing for a delta that has no earlier total.
  /// `zero_at` is the time from which the counter counts, if that is known. A total that has fallen
  /// counts from the previous point.
  std::optional<SumPoint> AddTotal(const std::string& series, double total, WallTime now,
                                   Temporality temporality, std::optional<WallTime> zero_at = {});

  /// Returns the start time of a sum that may fall, such as the memory in use.
  WallTime StartOfLevel(const std::string& series, WallTime now);

  /// Call it after a push's last point. It forgets the series that have long had no point.
  void FinishPush(WallTime now);

 private:
  struct Series {
    WallTime start;
    WallTime last_time;
    double last_total;
  };

  std::map<std::string, Series> series_;
  std::optional<WallTime> last_push_;
};

}  // namespace gpuward::exporter::otlp
