// Decides from one device's series whether the device works, and sums up its last minutes. These
// functions do no I/O and read no clock.
#pragma once

#include <vector>

#include "usage/diagnosis/series.h"

namespace gpuward {

/// Adds one interval's readings to the series. Add the intervals in the order of time.
void AddReadings(DeviceSeries& series, const ActivityPoint& readings, const TimeScales& scales);

/// Which points `LatestBins` takes.
enum class BinsOf : std::uint8_t { kWork, kAllTime };

/// Returns the means of the device's latest `TimeScales::Comparison`, bin by bin, with the newest
/// first. Returns no bins if the series has too few such points in the recent past.
std::vector<ActivityPoint> LatestBins(const DeviceSeries& series, BinsOf which,
                                      const TimeScales& scales);

ActivityPoint MeanOf(const std::vector<ActivityPoint>& points);

GpuActivity ActivityOf(const DeviceSeries& series, WallTime now, const TimeScales& scales);

}  // namespace gpuward
