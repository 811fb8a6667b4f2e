// Measures what each device has used between two rounds, and adds those intervals to the history,
// to the jobs, to the daily usage and to the processes' energy counters. All of those add up the
// same intervals, so their totals agree. It does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <optional>
#include <span>

#include "agent/history/summary_builder.h"
#include "agent/jobs/job_tracker.h"
#include "agent/jobs/unheld_usage.h"
#include "usage/process_energy.h"

namespace gpuward::agent {

class UsageAccounting {
 public:
  /// Resumes from the rounds in `stored`, but only if they are from the boot `boot_id`.
  UsageAccounting(JobTracker jobs, const StoredRounds& stored, std::string boot_id);

  /// Measures the intervals that end at this snapshot, and sets the readings that derive from them:
  /// peak memory, busy time and each process's energy. The intervals point into `node`.
  std::vector<DeviceInterval> Annotate(Node& node);

  /// Adds the intervals that `Annotate` returned for `node` to the history's summaries, the jobs
  /// and the use outside jobs. It also charges the jobs with the faults among `events`.
  void AddToTotals(const Node& node, std::span<const DeviceInterval> intervals,
                   std::span<const Event> events);

  /// Returns the summaries that have changed since the last call.
  Summaries TakeChangedSummaries() { return summaries_.TakeChanged(history_); }

  // These return the last rounds that the summaries and the jobs include, for `StoredRounds`.
  LastRounds HistoryRounds() const { return {boot_id_, interval_builder_.SaveState()}; }
  LastRounds JobsRounds() const { return {boot_id_, JobsBuilder().SaveState()}; }

  JobTracker& Jobs() { return jobs_; }
  UnheldUsage& Unheld() { return unheld_; }
  const RecentHistory& History() const { return history_; }

 private:
  const IntervalBuilder& JobsBuilder() const {
    return resumed_jobs_builder_ ? *resumed_jobs_builder_ : interval_builder_;
  }

  std::string boot_id_;
  JobTracker jobs_;
  UnheldUsage unheld_;
  RecentHistory history_;
  SummaryBuilder summaries_;
  ProcessEnergyCounters counters_;
  IntervalBuilder interval_builder_;
  // After a restart, the jobs resume from a different round than the history. They use this builder
  // until it has reached the same rounds as `interval_builder_`.
  std::optional<IntervalBuilder> resumed_jobs_builder_;
};

}  // namespace gpuward::agent
