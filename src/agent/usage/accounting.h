// Cuts each round into slices, and adds them to history, to the jobs and to the processes' energy
// counts. It does no I/O and reads no clock.
#pragma once

#include <optional>
#include <span>

#include "agent/usage/history.h"
#include "agent/usage/job_book.h"
#include "model/process_energy.h"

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
  Accounting(JobBook jobs, const StoredRounds& stored, std::string boot_id);

  /// Sets the node's peaks of memory, its busy times and its processes' energy too.
  void Take(Node& node, std::span<const Event> events);

  LastRounds HistoryRounds() const { return {boot_id_, slicer_.State()}; }
  LastRounds JobsRounds() const { return {boot_id_, JobsSlicer().State()}; }

  JobBook& TheJobs() { return jobs_; }
  History& TheHistory() { return history_; }
  const History& TheHistory() const { return history_; }

 private:
  const Slicer& JobsSlicer() const {
    return resumed_jobs_slicer_ ? *resumed_jobs_slicer_ : slicer_;
  }

  std::string boot_id_;
  JobBook jobs_;
  History history_;
  ProcessEnergyCounters counters_;
  Slicer slicer_;
  std::optional<Slicer> resumed_jobs_slicer_;  // Until it is in step with the other.
};

}  // namespace gpuward::agent
