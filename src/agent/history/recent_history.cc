#include "agent/history/recent_history.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kMinClockStep = 1s;  // A smaller change is a gradual adjustment, such as NTP makes.
constexpr auto kPeakWindow = 60s;

}  // namespace

std::chrono::seconds LengthOf(Resolution resolution) {
  if (resolution == Resolution::kDay) return 24h;
  return resolution == Resolution::kHour ? 60min : 1min;
}

WallTime Floor(WallTime time, Resolution resolution) {
  return time - time.time_since_epoch() % LengthOf(resolution);
}

std::optional<DeviceKey> HistoryKeyOf(const DeviceInterval& device) {
  if (device.gap && !device.interval.totals[UsageTotal::kEnergy]) return std::nullopt;
  return DeviceKey{device.gpu->identity.uuid, device.PartitionUuid()};
}

void RecentHistory::Annotate(Node& node, std::span<const DeviceInterval> intervals) {
  FollowClock(node);
  for (const DeviceInterval& device : intervals) {
    const std::optional<DeviceKey> key = HistoryKeyOf(device);
    if (!key) continue;
    Track& track = tracks_[*key];
    const Interval& interval = track.intervals.emplace_back(device.interval);
    track.busy_seconds += interval[Metric::kUtilization].value_or(0) * interval.Seconds();
  }
  for (auto entry = tracks_.begin(); entry != tracks_.end();) {
    std::deque<Interval>& kept = entry->second.intervals;
    while (!kept.empty() && kept.front().end <= seam_) kept.pop_front();
    // A GPU's track is kept through any gap, for its busy time. A partition's track is dropped,
    // because new partitions can be created without limit.
    entry =
        kept.empty() && !entry->first.partition.empty() ? tracks_.erase(entry) : std::next(entry);
  }
  for (Gpu& gpu : node.gpus) {
    SetDerivedReadings({gpu.identity.uuid, ""}, node.time, gpu.sample.readings);
    for (Partition& partition : gpu.sample.partitions)
      SetDerivedReadings({gpu.identity.uuid, partition.uuid}, node.time, partition.readings);
  }
}

void RecentHistory::FollowClock(const Node& node) {
  const WallTime boot_time = node.time - node.taken_at;
  if (era_ == 0 || abs(boot_time - boot_time_) > kMinClockStep) {
    era_ = std::max(era_ + 1, static_cast<std::int64_t>(node.time.time_since_epoch() / 1us));
    seam_ = {};
    for (Track& track : tracks_ | std::views::values) track.intervals.clear();
  }
  boot_time_ = boot_time;
  seam_ = std::max(seam_, Floor(node.time - kFullResolutionFor, Resolution::kMinute));
}

void RecentHistory::SetDerivedReadings(const DeviceKey& device, WallTime now, Readings& readings) {
  const Track& track = tracks_[device];
  Reading& peak = readings[Metric::kMemoryPeak] = readings[Metric::kMemoryUsed];
  for (const Interval& interval : track.intervals | std::views::reverse) {
    if (!peak || interval.end < now - kPeakWindow) break;
    if (interval.memory_peak > *peak) peak = interval.memory_peak;
  }
  const Reading utilization = UtilizationIn(readings);
  readings[Metric::kBusyTime] =
      utilization ? std::round(track.busy_seconds * 1000) / 1000 : utilization;
}

}  // namespace gpuward::agent
