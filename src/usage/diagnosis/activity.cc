#include "usage/diagnosis/activity.h"

#include <algorithm>
#include <ranges>

#include "base/time/clock.h"

namespace gpuward {
namespace {

using enum Signal;

// A missing reading is NaN, and so fails every comparison with these limits.
constexpr float kMaxStoppedUtilization = 0.01F;
// A kernel that never ends leaves no pause, unlike a stream of small kernels.
constexpr float kMinSpinningUtilization = 0.95F;
constexpr float kMaxQuietLinkTraffic = 20e6;
constexpr float kMaxQuietPcieTraffic = 100e6;
// A kernel that waits for another node polls the host's memory, which shows as PCIe traffic.
constexpr float kMaxPollingPcieTraffic = 500e6;
constexpr float kMaxQuietSmActivity = 0.06F;
constexpr float kMaxQuietMemoryActivity = 0.02F;
// A collective that waits keeps a block running on up to a quarter of the SMs.
constexpr float kMaxWaitingSmActivity = 0.26F;
constexpr float kMaxWaitingShareOfPower = 0.6F;
/// How far a bin's load may be from the mean, as a share of the mean, if the work is to be steady.
constexpr float kMaxLoadVariation = 0.15F;

/// Whether the kernels that run compute nothing. Without a clear reading of the SM activity, only a
/// fall from what the device's `work` has been so far shows that.
bool ComputesNothing(const ActivityPoint& point, const ActivityPoint& work) {
  if (point[kMemoryBusy] > kMaxQuietMemoryActivity) return false;
  if (point[kSmActive] <= kMaxQuietSmActivity) return true;
  const bool power_fell = point[kPower] <= kMaxWaitingShareOfPower * work[kPower];
  if (std::isnan(point[kMemoryBusy])) {
    return std::isnan(point[kSmActive]) && power_fell &&
           point[kPcieTraffic] <= std::min(kMaxQuietPcieTraffic, work[kPcieTraffic] / 4);
  }
  if (std::isnan(work[kMemoryBusy]) || work[kMemoryBusy] <= 5 * kMaxQuietMemoryActivity)
    return false;
  return power_fell || point[kSmActive] <= std::min(kMaxWaitingSmActivity, work[kSmActive] / 2);
}

WorkState StateOf(const ActivityPoint& point, const DeviceSeries& series) {
  if (point[kHasProcess] < 0.5) return WorkState::kUnused;
  const float utilization = point[kUtilization];
  if (std::isnan(utilization) || std::isnan(point[kHasProcess])) return WorkState::kUnknown;
  if (point[kLinkTraffic] > kMaxQuietLinkTraffic || point[kMediaBusy] >= kMaxStoppedUtilization)
    return WorkState::kWorking;
  if (utilization < kMaxStoppedUtilization)
    return point[kPcieTraffic] > kMaxQuietPcieTraffic ? WorkState::kWorking : WorkState::kStopped;
  if (point[kPcieTraffic] > kMaxPollingPcieTraffic || !ComputesNothing(point, series.all_work))
    return WorkState::kWorking;
  // The one point in which a waiting kernel ends has a lower utilization.
  const bool was_spinning = !series.points.empty() &&
                            series.points.back().state == WorkState::kSpinning &&
                            series.points.back()[kUtilization] >= kMinSpinningUtilization;
  return utilization >= kMinSpinningUtilization || was_spinning ? WorkState::kSpinning
                                                                : WorkState::kWorking;
}

bool IsSteady(const std::vector<ActivityPoint>& bins) {
  const float mean = MeanOf(bins).Load();
  return !bins.empty() && std::ranges::all_of(bins, [&](const ActivityPoint& bin) {
    return std::abs(bin.Load() - mean) <= kMaxLoadVariation * mean;
  });
}

void FollowStall(DeviceSeries& series, const ActivityPoint& point, const TimeScales& scales) {
  const bool has_worked = series.all_work.seconds > 0;
  if (point.state == WorkState::kWorking) {
    if (series.stalled_since && has_worked) {
      series.longest_pause_seconds =
          std::max(series.longest_pause_seconds, Seconds(point.start - *series.stalled_since));
    }
    series.stalled_since.reset();
  } else if (!series.stalled_since && point.state != WorkState::kUnknown &&
             (has_worked || point.state != WorkState::kUnused)) {
    series.stalled_since = point.start;
    // The newest bin is left out, because the work may have ended in the middle of it.
    std::vector<ActivityPoint> bins = LatestBins(series, BinsOf::kWork, scales);
    if (!bins.empty()) bins.erase(bins.begin());
    series.was_steady_before_stall = IsSteady(bins);
  }
}

void ClosePoint(DeviceSeries& series, const TimeScales& scales) {
  ActivityPoint point = std::exchange(series.open, {});
  point.state = StateOf(point, series);
  FollowStall(series, point, scales);
  if (point.state == WorkState::kWorking) series.all_work.Add(point);
  series.points.push_back(point);
  while (series.points.front().end < point.end - scales.Retention()) series.points.pop_front();
  if (std::isnan(series.settled_load)) {
    const std::vector<ActivityPoint> bins = LatestBins(series, BinsOf::kWork, scales);
    if (IsSteady(bins)) series.settled_load = MeanOf(bins).Load();
  }
}

std::optional<GpuLoad> LoadOf(const DeviceSeries& series, const TimeScales& scales) {
  const std::vector<ActivityPoint> bins = LatestBins(series, BinsOf::kWork, scales);
  if (bins.empty()) return std::nullopt;
  const ActivityPoint mean = MeanOf(bins);
  // A low clock or utilization counts only if it was low in every bin. A load that has just changed
  // is left out, because the job's other nodes may not have reported the same change yet.
  const auto highest = [&](Signal signal) {
    float value = NAN;
    for (const ActivityPoint& bin : bins) value = std::fmax(value, bin[signal]);
    return value;
  };
  const bool steady = IsSteady(bins);
  return GpuLoad{.utilization = steady ? highest(kUtilization) : NAN,
                 .sm_active = steady ? mean[kSmActive] : NAN,
                 .clock_hertz = highest(kClock),
                 .max_clock_hertz = mean[kMaxClock],
                 .power_watts = mean[kPower],
                 .temperature = mean[kTemperature],
                 .power_throttled = mean[kPowerThrottled],
                 .thermal_throttled = mean[kThermalThrottled],
                 .link_degraded = mean[kLinkDegraded],
                 .neighbour_active = mean[kNeighbourActive],
                 .settled_load = series.settled_load};
}

GpuStall StallOf(const DeviceSeries& series, WallTime since) {
  const ActivityPoint& latest = series.points.back();
  // A job that has come back from a pause before, as a server does, may well come back again.
  const bool is_unusual = Seconds(latest.end - since) > 1.5 * series.longest_pause_seconds;
  return {.since = since,
          .followed_steady_work = series.was_steady_before_stall && is_unusual,
          .utilization = latest[kUtilization],
          .sm_active = latest[kSmActive],
          .has_link_reading = !std::isnan(latest[kLinkTraffic])};
}

}  // namespace

void AddReadings(DeviceSeries& series, const ActivityPoint& readings, const TimeScales& scales) {
  const WallTime latest = series.points.empty() ? readings.start : series.points.back().end;
  const WallTime until = std::max(latest, series.open.end);
  // Nobody knows what happened in a long gap, or how long ago the points were after a clock step.
  if (!series.points.empty() &&
      std::chrono::abs(readings.start - until) > scales.min_duration / 2) {
    // A stall that had lasted long enough to be diagnosed ends only when the device works again.
    if (readings.start < until || series.stalled_since > until - scales.min_duration)
      series.stalled_since.reset();
    series.points.clear();
    series.open = {};
  }
  series.open.Add(readings);
  // The margin keeps a point from growing by a whole round when the rounds come a little early.
  if (series.open.seconds >= 0.9 * Seconds(scales.Point())) ClosePoint(series, scales);
}

std::vector<ActivityPoint> LatestBins(const DeviceSeries& series, BinsOf which,
                                      const TimeScales& scales) {
  if (series.points.empty()) return {};
  const WallTime oldest = series.points.back().end - scales.min_duration * 5 / 4;
  std::vector<ActivityPoint> bins;
  ActivityPoint bin;
  double seconds = 0;
  for (const ActivityPoint& point : series.points | std::views::reverse) {
    if (point.end <= oldest) break;
    const bool is_used = point.state != WorkState::kUnknown && point.state != WorkState::kUnused;
    if (which == BinsOf::kWork ? point.state != WorkState::kWorking : !is_used) continue;
    bin.Add(point);
    if (bin.seconds < 0.95 * Seconds(scales.Bin())) continue;
    seconds += bin.seconds;
    bins.push_back(std::exchange(bin, {}));
    if (seconds >= 0.95 * Seconds(scales.Comparison())) return bins;
  }
  return {};
}

ActivityPoint MeanOf(const std::vector<ActivityPoint>& points) {
  ActivityPoint mean;
  for (const ActivityPoint& point : points) mean.Add(point);
  return mean;
}

GpuActivity ActivityOf(const DeviceSeries& series, WallTime now, const TimeScales& scales) {
  GpuActivity activity{.gpu = series.gpu};
  if (series.points.empty()) return activity;
  if (const WallTime last = series.points.back().end; now - last > scales.min_duration / 2) {
    activity.stall = GpuStall{last};
    return activity;
  }
  activity.state = series.points.back().state;
  if (series.stalled_since) activity.stall = StallOf(series, *series.stalled_since);
  activity.load = LoadOf(series, scales);
  return activity;
}

}  // namespace gpuward
