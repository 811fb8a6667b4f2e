#include "agent/history/summary_builder.h"

#include <utility>

namespace gpuward::agent {

using namespace std::chrono_literals;

void SummaryBuilder::Add(std::span<const DeviceInterval> intervals, std::int64_t era) {
  for (const DeviceInterval& device : intervals) {
    const std::optional<DeviceKey> key = HistoryKeyOf(device);
    if (!key) continue;
    const Interval& interval = device.interval;
    for (WallTime minute = Floor(interval.start, Resolution::kMinute); minute < interval.end;
         minute += 1min) {
      added_[{Resolution::kMinute, minute, *key, era}].Add(interval.Part(minute, minute + 1min));
    }
  }
}

Summaries SummaryBuilder::TakeChanged(const RecentHistory& history) {
  Summaries changed;
  std::map<DeviceKey, WallTime> reached;
  for (const auto& [minute, usage] : std::exchange(added_, {})) {
    for (const Resolution resolution : {Resolution::kMinute, Resolution::kHour, Resolution::kDay}) {
      const SummaryKey key{resolution, Floor(minute.start, resolution), minute.device, minute.era};
      Usage& sum = open_[key];
      sum.Add(usage);
      changed.insert_or_assign(key, sum);
    }
    if (minute.era == history.Era()) reached[minute.device] = minute.start;
  }
  // A device's intervals arrive in order, so its summaries that ended earlier are final. For a
  // device without new intervals, the summaries are kept for a day.
  std::erase_if(open_, [&](const auto& entry) {
    const SummaryKey& key = entry.first;
    const WallTime now =
        reached.contains(key.device) ? reached.at(key.device) : history.Seam() - 24h;
    return key.era != history.Era() || key.start + LengthOf(key.resolution) < now;
  });
  return changed;
}

}  // namespace gpuward::agent
