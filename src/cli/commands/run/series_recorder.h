// A command's devices over time, in a bounded number of points however long it runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "usage/summary.h"

namespace gpuward::cli {

class Trace {
 public:
  /// Each device's slices come in order.
  void Add(const std::string& uuid, const Interval& interval);

  /// For the summary's devices.
  std::vector<Series> SeriesOf(const UsageSummary& summary) const;

 private:
  struct Track {
    std::vector<Usage> points;
    WallTime::duration step{};  ///< How long a point may grow.
  };

  std::map<std::string, Track> tracks_;
};

}  // namespace gpuward::cli
