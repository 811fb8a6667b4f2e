// Cuts each round into slices, and adds them to history, to the jobs and to the processes' energy
// counts. It does no I/O and reads no clock.
#pragma once

#include <optional>
#include <span>

#include "agent/history/history.h"
#include "agent/jobs/job_tracker.h"
#include "usage/process_energy.h"

namespace gpuward::agent {

/// The rounds up to which history and the jobs are stored. They are stored at different paces, and
/// the next agent goes on from each, so that the GPUs' energy counters close both gaps exactly.
struct StoredRounds {
  std::optional<LastRounds> history = {};
  std::optional<LastRounds> jobs = {};
};

class Accounting {
 public:
  /// `stored` is of no use if it is from another boot than `boot_id`.
  Accounting(JobTracker jobs, const StoredRounds& stored, std::string boot_id);

  /// Sets the node's peaks of memory, its busy times and its processes' energy too.
  void Take(Node& node, std::span<const Event> events);

  LastRounds HistoryRounds() const { return {boot_id_, interval_builder_.State()}; }
  LastRounds JobsRounds() const { return {boot_id_, JobsSlicer().State()}; }

  JobTracker& TheJobs() { return jobs_; }
  History& TheHistory() { return history_; }
  const History& TheHistory() const { return history_; }

 private:
  const IntervalBuilder& JobsSlicer() const {
    return resumed_jobs_slicer_ ? *resumed_jobs_slicer_ : interval_builder_;
  }

  std::string boot_id_;
  JobTracker jobs_;
  History history_;
  ProcessEnergyCounters counters_;
  IntervalBuilder interval_builder_;
  std::optional<IntervalBuilder> resumed_jobs_slicer_;  // Until it is in step with the other.
};

}  // namespace gpuward::agent
