#include "probe/gpu_reader.h"

#include <algorithm>

namespace gpuward::probe {
namespace {

// Rounds come a little early or late. Without this, a value would often wait a whole round more.
constexpr std::chrono::milliseconds kJitter{50};

}  // namespace

snapshot::Answer GpuReader::Identify() {
  device_.reset();
  disabled_.reset();
  auto opened = driver_.Open(ordinal_);
  if (!opened) return {.ordinal = ordinal_, .fault = opened.error()};
  device_ = *std::move(opened);
  Identity identity = device_->Identify();
  if (identity.uuid.empty()) identity.uuid = UuidFromPci(identity);
  return {.ordinal = ordinal_, .identity = identity};
}

snapshot::Answer GpuReader::Read(Collectors disabled, std::chrono::nanoseconds now) {
  if (!device_) return Identify();
  Round round{.disabled = disabled};
  if (disabled_ != disabled) {
    disabled_ = disabled;
    sample_ = {.readings = round.Blank()};
    next_due_ = {};
  }
  round.slowest = SlowestDue(now);

  sample_.read_at = now;  // From the start, since a slow round's first values are that old.
  const auto read = device_->Read(round, sample_);
  const auto xid = static_cast<int>(std::min(sample_.readings[Metric::kLastXid].value_or(0), 1e9));
  if (!read) {
    device_.reset();
    return {.ordinal = ordinal_, .fault = read.error(), .last_xid = xid};
  }
  const auto waits = [](const Readings& readings) {
    return std::ranges::any_of(Catalogue(), [&](const MetricInfo& metric) {
      return IsAbsent(readings[metric.id], Missing::kStale);
    });
  };
  return {.ordinal = ordinal_,
          .sample = sample_,
          .warming_up = device_->AwaitsSecondSample() || waits(sample_.readings) ||
                        std::ranges::any_of(sample_.partitions, waits, &Partition::readings),
          .last_xid = xid};
}

Pace GpuReader::SlowestDue(std::chrono::nanoseconds now) {
  Pace slowest = Pace::kEveryRound;
  for (const Pace pace : kAll<Pace>) {
    auto& due = next_due_[static_cast<std::size_t>(pace)];
    if (now + kJitter < due) break;
    due = now + PeriodOf(pace);
    slowest = pace;
  }
  return slowest;
}

}  // namespace gpuward::probe
