// Diagnoses the running jobs, and turns the changes to `stuck` and `straggler` into events. Call
// all methods on the event loop.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/jobs/analysis_with_host_readings.h"
#include "agent/jobs/job_tracker.h"

namespace gpuward::agent {

class JobDiagnoser {
 public:
  /// Any user can start manual jobs, so only this many of them get a series.
  static constexpr std::size_t kMaxManualJobs = 64;

  /// `jobs` and `context` must outlive the diagnoser, which registers with `jobs` for their
  /// readings.
  JobDiagnoser(JobTracker& jobs, AnalysisContext& context);
  JobDiagnoser(const JobDiagnoser&) = delete;
  JobDiagnoser& operator=(const JobDiagnoser&) = delete;

  /// Brings the running jobs' diagnoses up to date. Call it after the jobs have been charged.
  void Evaluate();

  /// Returns the events since the last call, without their IDs.
  std::vector<Event> TakeEvents(const Node& node);

  /// Returns the activity of the schedulers' jobs, for the node's report to its fleet.
  std::vector<JobActivity> Activities() const;

  /// Replaces the server's verdicts. A job that has none is judged by this node's GPUs alone.
  void SetVerdicts(std::vector<JobVerdict> verdicts) { verdicts_ = std::move(verdicts); }

 private:
  struct DiagnosedJob {
    AnalysisWithHostReadings analysis;
    bool is_manual = false;
  };

  void AddRound(const Job& job, const DeviceInterval& device, const Interval& charged,
                const Attribution& attribution);
  DiagnosedJob* FindOrAdd(const Job& job);
  void EvaluateJob(Job& job, JobAnalysis& analysis);
  void Finish(Job& job);
  void NoteChanges(const Job& job, const std::vector<Diagnosis>& before);

  JobTracker& jobs_;
  AnalysisContext& context_;
  std::map<std::int64_t, DiagnosedJob> diagnosed_;  // The key is the job's serial number.
  std::vector<JobVerdict> verdicts_;
  std::vector<Event> events_;
};

/// Returns the name that all of the job's nodes have for it, or an empty string if its parts are
/// not to be compared. The pods of one workload count as one job, unless they are replicas of a
/// service.
std::string GroupOf(const Job& job);

}  // namespace gpuward::agent
