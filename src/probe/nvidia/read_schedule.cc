#include "probe/nvidia/read_schedule.h"

#include <algorithm>
#include <utility>

#include "model/allocation.h"

namespace gpuward::probe::nvidia {

using enum Metric;

void ReadSchedule::SkipUnsupported(RoundPlan& round) const {
  if (round.slowest == ReadPace::kEveryMinute) return;
  for (std::size_t i = 0; i < kMetricCount; ++i) {
    if (metrics_[i].rounds_until_retry > 0) round.skipped.set(i);
  }
}

void ReadSchedule::SkipUnchanging(RoundPlan& round, const Readings& readings) {
  // The processes are not listed at rest, but a new process changes the memory in use.
  const bool quiet = !round.measured && !InUse(readings) && readings[kUtilization] == 0 &&
                     readings[kMemoryUsed] && readings[kMemoryUsed] == last_[kMemoryUsed];
  const bool use_changed =
      (IsAtRest() && !quiet) || readings.IsSet(kUtilization) != last_.IsSet(kUtilization);
  quiet_rounds_ = quiet ? std::min(quiet_rounds_, kRoundsToSettle) + 1 : 0;
  steady_rounds_ = use_changed ? 0 : std::min(steady_rounds_, kRoundsToSettle) + 1;

  if (round.exact || round.slowest != ReadPace::kEveryRound ||
      ++thin_rounds_ == kRoundsPerFullRound) {
    thin_rounds_ = 0;
    return;
  }
  for (const MetricInfo& metric : Catalogue()) {
    const std::size_t i = std::to_underlying(metric.id);
    const bool steady = steady_rounds_ > kRoundsToSettle && !metrics_[i].changed;
    if (metric.skip == SkipRule::kAtRest ? IsAtRest()
                                         : metric.skip == SkipRule::kWhileSteady && steady)
      round.skipped.set(i);
  }
}

bool ReadSchedule::HasOtherProcesses(const Sample& sample) const {
  return !std::ranges::equal(sample.processes, pids_, {}, &Process::pid);
}

bool ReadSchedule::HasOtherMode(const Readings& readings) const {
  return std::ranges::any_of(std::array{kEccEnabled, kPartitioningEnabled}, [&](Metric mode) {
    return last_[mode] && readings[mode] != last_[mode];
  });
}

void ReadSchedule::EndRound(const RoundPlan& round, const Sample& sample) {
  const Readings& readings = sample.readings;
  const bool mode_changed = HasOtherMode(readings);
  for (const MetricInfo& metric : Catalogue()) {
    MetricState& state = metrics_[std::to_underlying(metric.id)];
    const Reading& reading = readings[metric.id];
    state.has_had_value = state.has_had_value || reading;
    if (round.Due(metric.id)) {
      const bool unsupported = !state.has_had_value && IsAbsent(reading, Missing::kNotSupported);
      state.rounds_until_retry = unsupported ? kRoundsBeforeRetry : 0;
      state.changed = reading != last_[metric.id];
    }
    state.rounds_until_retry =
        mode_changed || reading ? 0 : std::max(state.rounds_until_retry - 1, 0);
  }
  last_ = readings;

  if (!HasOtherProcesses(sample)) return;
  steady_rounds_ = 0;
  pids_.clear();
  for (const Process& process : sample.processes) pids_.push_back(process.pid);
}

}  // namespace gpuward::probe::nvidia
