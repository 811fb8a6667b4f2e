#include "cli/commands/run/series_recorder.h"

#include <utility>

namespace gpuward::cli {
namespace {

constexpr std::size_t kMaxPoints = 600;

void Append(std::vector<Usage>& points, const Usage& next, WallTime::duration step) {
  if (points.empty() || next.last - points.back().first > step) points.emplace_back();
  points.back().Add(next);
}

}  // namespace

void SeriesRecorder::Add(const std::string& uuid, const Interval& interval) {
  DeviceSeries& track = tracks_[uuid];
  Usage next;
  next.Add(interval);
  Append(track.points, next, track.step);
  if (track.points.size() <= kMaxPoints) return;
  track.step = std::max(
      2 * track.step, (next.last - track.points.front().first) * 3 / static_cast<int>(kMaxPoints));
  for (const Usage& point : std::exchange(track.points, {}))
    Append(track.points, point, track.step);
}

std::vector<UsageSeries> SeriesRecorder::SeriesOf(const UsageSummary& summary) const {
  std::vector<UsageSeries> all;
  for (const UsageAccount& account : summary.accounts) {
    const auto track =
        tracks_.find(account.partition_uuid.empty() ? account.gpu_uuid : account.partition_uuid);
    if (track != tracks_.end()) all.push_back({account, track->second.points});
  }
  return all;
}

}  // namespace gpuward::cli
