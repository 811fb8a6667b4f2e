#include "agent/history/history.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kSmallestStep = 1s;  // Less than this is the clock being steered.
constexpr auto kPeakWindow = 60s;

}  // namespace

std::chrono::seconds LengthOf(Resolution resolution) {
  if (resolution == Resolution::kDay) return 24h;
  return resolution == Resolution::kHour ? 60min : 1min;
}

WallTime Floor(WallTime time, Resolution resolution) {
  return time - time.time_since_epoch() % LengthOf(resolution);
}

void History::Take(Node& node, std::span<const DeviceInterval> intervals) {
  FollowClock(node);
  for (const DeviceInterval& device : intervals) {
    if (device.gap && !device.interval.totals[Total::kEnergy]) continue;
    Add({device.gpu->identity.uuid, device.PartitionUuid()}, device.interval);
  }
  for (auto entry = tracks_.begin(); entry != tracks_.end();) {
    std::deque<Interval>& kept = entry->second.intervals;
    while (!kept.empty() && kept.front().end <= seam_) kept.pop_front();
    // A GPU keeps its busy time through any gap. Partitions come and go for ever.
    entry =
        kept.empty() && !entry->first.partition.empty() ? tracks_.erase(entry) : std::next(entry);
  }
  for (Gpu& gpu : node.gpus) {
    Derive({gpu.identity.uuid, ""}, node.time, gpu.sample.readings);
    for (Partition& partition : gpu.sample.partitions)
      Derive({gpu.identity.uuid, partition.uuid}, node.time, partition.readings);
  }
}

Summaries History::TakeChanged() {
  Summaries changed;
  std::map<DeviceKey, WallTime> reached;
  for (const auto& [minute, usage] : std::exchange(added_, {})) {
    for (const Resolution resolution : {Resolution::kMinute, Resolution::kHour, Resolution::kDay}) {
      const SummaryKey key{resolution, Floor(minute.start, resolution), minute.device, minute.era};
      Usage& sum = open_[key];
      sum.Add(usage);
      changed.insert_or_assign(key, sum);
    }
    if (minute.era == era_) reached[minute.device] = minute.start;
  }
  // A device's slices come in order, but for the clock's steering. One that has gone gets no more.
  std::erase_if(open_, [&](const auto& entry) {
    const SummaryKey& key = entry.first;
    const WallTime now = reached.contains(key.device) ? reached.at(key.device) : seam_ - 24h;
    return key.era != era_ || key.start + LengthOf(key.resolution) < now;
  });
  return changed;
}

void History::FollowClock(const Node& node) {
  const WallTime boot_time = node.time - node.taken_at;
  if (era_ == 0 || abs(boot_time - boot_time_) > kSmallestStep) {
    era_ = std::max(era_ + 1, static_cast<std::int64_t>(node.time.time_since_epoch() / 1us));
    seam_ = {};
    for (Track& track : tracks_ | std::views::values) track.intervals.clear();
  }
  boot_time_ = boot_time;
  seam_ = std::max(seam_, Floor(node.time - kFullResolutionFor, Resolution::kMinute));
}

void History::Add(const DeviceKey& device, const Interval& interval) {
  Track& track = tracks_[device];
  track.intervals.push_back(interval);
  track.busy_seconds += interval[Metric::kUtilization].value_or(0) * interval.Seconds();
  for (WallTime minute = Floor(interval.start, Resolution::kMinute); minute < interval.end;
       minute += 1min) {
    added_[{Resolution::kMinute, minute, device, era_}].Add(interval.Part(minute, minute + 1min));
  }
}

void History::Derive(const DeviceKey& device, WallTime now, Readings& readings) {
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
