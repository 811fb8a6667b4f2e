// Records devices' readings over time for the plots of `gpuward run`. Points are merged as the run
// grows, so their number stays bounded. Use each instance from one thread.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "usage/summary.h"

namespace gpuward::cli {

class SeriesRecorder {
 public:
  /// Add each device's intervals in the order of time.
  void Add(const std::string& uuid, const Interval& interval);

  /// Returns the series of the summary's devices.
  std::vector<UsageSeries> SeriesOf(const UsageSummary& summary) const;

 private:
  struct DeviceSeries {
    std::vector<Usage> points;
    WallTime::duration step{};  ///< The maximum time that one point may span.
  };

  std::map<std::string, DeviceSeries> tracks_;
};

}  // namespace gpuward::cli
