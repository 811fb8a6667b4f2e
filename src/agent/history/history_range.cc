#include "agent/history/history_range.h"

#include <algorithm>
#include <ranges>

#include "base/time/clock.h"
#include "usage/faults.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// Callers write times to the millisecond.
constexpr auto kRounding = 1ms;

WallTime Ceiling(WallTime time, Resolution resolution) {
  return Floor(time + LengthOf(resolution) - 1ns, resolution);
}

/// Returns the part of the interval within the span. An interval's values were read at its end, so
/// they are dropped unless that end is within the span.
Interval PartWithin(const Interval& interval, WallTime from, WallTime to) {
  Interval part = interval.Part(from, to);
  if (interval.end > from + kRounding && interval.end <= to + kRounding) return part;
  part.DropValues();
  if (interval.peak_at > from + kRounding && interval.peak_at <= to &&
      interval[Metric::kMemoryUsed]) {
    part.Set(Metric::kMemoryUsed, interval[Metric::kMemoryUsed]);
    part.RaiseMemoryPeak(interval.memory_peak, interval.peak_at);
  }
  return part;
}

/// Appends the ranges that cover `range`: its resolution for the middle, and finer ones for the
/// ends.
void Cover(SummaryRange range, const std::function<WallTime(Resolution)>& oldest,
           std::vector<SummaryRange>& ranges) {
  const Resolution resolution = range.resolution;
  const auto add_range = [&](WallTime from, WallTime to) {
    ranges.push_back(
        {resolution, Floor(from, resolution), Ceiling(to, resolution), range.era, range.in_era});
  };
  if (range.from >= range.to) return;
  if (resolution <= Resolution::kMinute) {
    add_range(range.from, range.to);
    return;
  }
  const WallTime inner_from = std::min(Ceiling(range.from, resolution), range.to);
  const WallTime inner_to = std::max(Floor(range.to, resolution), inner_from);
  if (inner_from < inner_to) add_range(inner_from, inner_to);

  const auto finer = static_cast<Resolution>(static_cast<int>(resolution) - 1);
  for (const auto& [from, to] : {std::pair(range.from, inner_from), {inner_to, range.to}}) {
    if (from < to && from < Floor(oldest(finer), resolution)) {
      add_range(from, to);
    } else {
      Cover({finer, from, to, range.era, range.in_era}, oldest, ranges);
    }
  }
}

}  // namespace

HistoryRange::HistoryRange(const Node& node, std::span<const Selector> selectors,
                           std::span<const Gpu> absent, const Span& span)
    : span_{span.from, span.to}, step_(span.step), exact_(span.exact) {
  for (const Gpu& gpu : absent) {
    absent_.push_back(AccountFor({&gpu}));
    if (std::ranges::any_of(selectors,
                            [&](const Selector& s) { return MatchesUuid(s, gpu.identity.uuid); }))
      OpenAccount(span_, absent_.back());
  }
  WallTime last_round;
  for (const Gpu& gpu : SelectGpus(node.gpus, selectors)) {
    if (std::ranges::any_of(selectors, [&](const Selector& s) { return Matches(s, gpu); }))
      OpenAccount(span_, AccountFor({&gpu}));
    for (const Partition& partition : gpu.sample.partitions)
      OpenAccount(span_, AccountFor({&gpu, &partition}));
    if (IsUp(gpu)) last_round = std::max(last_round, WallTimeOf(node, gpu.sample.read_at));
  }
  // The time since the last round is not a gap, because its readings are still to come.
  if (last_round > span.from && span.to < node.time + node.max_age)
    span_.end = std::min(span.to, last_round);
}

void HistoryRange::AddRecent(const RecentHistory& history) {
  era_ = history.Era();
  seam_ = history.Seam();
  const WallTime from = std::max(span_.start, seam_);
  for (const auto& [device, track] : history.Tracks()) {
    for (const Interval& interval : track.intervals) {
      if (interval.end <= from || interval.start >= span_.end || from >= span_.end) continue;
      Usage usage;
      usage.Add(PartWithin(interval, from, span_.end));
      Add(device, usage);
    }
  }
}

std::vector<SummaryRange> HistoryRange::Ranges(
    const std::function<WallTime(Resolution)>& oldest) const {
  const Resolution coarsest = std::max(step_.value_or(Resolution::kDay), Resolution::kMinute);
  std::vector<SummaryRange> ranges;
  Cover({coarsest, span_.start, span_.end, era_, false}, oldest, ranges);
  Cover({coarsest, span_.start, std::min(span_.end, seam_), era_, true}, oldest, ranges);
  return ranges;
}

void HistoryRange::Add(const DeviceKey& device, const Usage& usage) {
  if (exact_ && (usage.first < span_.start || usage.last > span_.end)) return;
  UsageAccount* account =
      usage.last > span_.start && usage.first < span_.end ? AccountOf(device) : nullptr;
  if (!account) return;
  account->usage.Add(usage);
  if (step_)
    points_[device][step_ == Resolution::kFull ? usage.first : Floor(usage.first, *step_)].Add(
        usage);
}

void HistoryRange::Add(const Event& event) {
  const auto absent = std::ranges::find(absent_, event.uuid, &UsageAccount::gpu_uuid);
  if (absent != absent_.end() && IsFault(event)) OpenAccount(span_, *absent);
  AddFault(span_, event);
}

UsageSummary HistoryRange::AsSummary() const {
  UsageSummary summary = span_;
  for (const UsageAccount& account : summary.accounts) {
    if (account.usage.IsEmpty()) continue;
    summary.start = std::min(summary.start, account.usage.first);
    summary.end = std::max(summary.end, account.usage.last);
  }
  summary.seconds = Seconds(summary.end - summary.start);
  return summary;
}

std::vector<UsageSeries> HistoryRange::AsSeries() const {
  std::vector<UsageSeries> all;
  for (const UsageAccount& account : span_.accounts) {
    UsageSeries& series = all.emplace_back(account);
    const auto points = points_.find({account.gpu_uuid, account.partition_uuid});
    if (points == points_.end()) continue;
    for (const auto& [start, point] : points->second) series.points.push_back(point);
  }
  return all;
}

UsageAccount* HistoryRange::AccountOf(const DeviceKey& device) {
  const UsageAccount* gpu = nullptr;
  for (UsageAccount& account : span_.accounts) {
    if (account.gpu_uuid != device.gpu) continue;
    if (account.partition_uuid == device.partition) return &account;
    if (account.partition_uuid.empty()) gpu = &account;
  }
  const auto absent = std::ranges::find(absent_, device.gpu, &UsageAccount::gpu_uuid);
  if (gpu == nullptr && absent != absent_.end()) {
    OpenAccount(span_, *absent);
    return AccountOf(device);
  }
  if (!gpu) return nullptr;
  // The device is a partition that has since been deleted.
  UsageAccount former{device.gpu, device.partition, gpu->index, gpu->name};
  former.AddSplitMethod(SplitMethod::kSize);
  return &OpenAccount(span_, std::move(former));
}

}  // namespace gpuward::agent
