// Tracks the running jobs, what each job uses, and the claims of the schedulers' jobs on devices.
// It does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "agent/jobs/job_shares.h"
#include "base/error.h"
#include "model/device_ref.h"
#include "usage/daily_usage.h"

namespace gpuward::agent {

/// The user who asks to start or stop a job.
struct JobCaller {
  std::uint32_t uid;
  bool privileged;  ///< Whether the caller is root or the agent's own user.
  bool sees_all;    ///< Whether the caller may know about other users' jobs.
};

/// How a caller identifies a running job. Different users can have jobs with the same ID.
struct JobName {
  std::string id;
  std::optional<JobKind> kind = {};      ///< Manual, or which scheduler. Empty matches any kind.
  std::optional<std::string> user = {};  ///< A user's name or numeric ID.
};

/// Is told what the tracker does with each running job.
struct JobListener {
  /// Gets each interval of each device that the job holds, and what `Charge` made of it.
  std::function<void(const Job&, const DeviceInterval&, const Interval& charged,
                     const Attribution&)>
      on_charge = [](const auto&...) {};
  /// May complete the record of a job that has just ended, before it is saved.
  std::function<void(Job&)> on_end = [](Job&) {};
};

class JobTracker {
 public:
  /// The limits on running manual jobs, for the node and for each unprivileged user. A scheduler's
  /// jobs are neither counted nor limited.
  static constexpr std::size_t kMaxJobs = 1024;
  static constexpr std::size_t kMaxJobsOfUser = 32;

  /// Returns the time since boot at which a scheduler's job ended, if its epilog has left a note.
  using EndOfJob = std::function<std::optional<std::chrono::nanoseconds>(const Job&)>;

  /// Resumes the `stored` jobs that were running. The other stored jobs are only watched for
  /// leftover processes.
  JobTracker(std::vector<Job> stored, std::string boot_id, const EndOfJob& ended_at);

  /// Starts a job at the time of `node`. The caller sets every member of `job` that `Job`
  /// declares up to and including `devices`, except for `run` and `state`.
  Result<Job> Start(Job job, const JobCaller& caller, const Node& node);

  /// Starts a scheduler's job whose prolog no agent answered. The job may have ended already.
  void StartLate(Job job, std::optional<std::chrono::nanoseconds> ended_at, const Node& node);

  /// Stops a job at the time of `node`, which must have been passed to `ChargeJobs`. Pass the time
  /// of the request as `asked_at` if the wait for a final round may have timed out. Each GPU that
  /// has not been read since `asked_at` is then recorded as a gap in the job's readings.
  Result<Job> Stop(const JobName& name, const JobCaller& caller, const Node& node,
                   std::optional<std::chrono::nanoseconds> asked_at = {});

  /// Ends the running jobs whose epilogs ran before `before` and were not answered.
  void EndLate(const EndOfJob& ended_at, std::chrono::nanoseconds before);

  /// Gives a name to the user of each running job that started before the name had been looked up.
  void FillUserNames(const std::function<std::string(std::uint32_t uid)>& name_of);

  void SetListener(JobListener listener) { listener_ = std::move(listener); }

  /// Adds the jobs' claims to the node's GPUs, and a finding for each process that has outlived its
  /// job. It also replaces a job's alias by the job's ID among the processes' owners.
  void Annotate(Node& node);

  /// Charges the jobs with their shares of the intervals, and with the faults among `events`.
  void ChargeJobs(const Node& node, std::span<const DeviceInterval> intervals,
                  std::span<const Event> events);

  /// Starts, changes and stops the observed jobs, so that they become the jobs of `ObserveJobs`.
  /// Call it after `ChargeJobs` with the same node. `next_serial` returns the serial number for a
  /// new job.
  void FollowObserved(const Node& node, std::vector<Job> observed,
                      const std::function<std::int64_t()>& next_serial);

  /// Records, in the jobs, each GPU's ongoing gap in its readings. The key is the GPU's UUID.
  void NoteGaps(const Node& node, const std::map<std::string, Gap>& gaps);

  std::span<const Job> Running() const { return running_; }
  /// The caller may add what it has found out about the jobs, such as their names or diagnoses.
  std::span<Job> Running() { return running_; }
  /// Returns whether the jobs must be saved at once. That is so if a job has started without a
  /// request since the last call, or if `TakeEnded` has jobs to return.
  bool TakeChange() { return std::exchange(started_unasked_, false) || !ended_.empty(); }
  /// Returns the jobs that have ended, or have changed after their end, since the last call.
  std::vector<Job> TakeEnded() { return std::exchange(ended_, {}); }
  /// Returns the jobs of this boot that have ended since the last call, each of them once.
  std::vector<Job> TakeJustEnded() { return std::exchange(just_ended_, {}); }

  /// Returns what `UsageBookings::ShareActivity` has booked since the last call.
  UsageBookings TakeSharedActivity() { return std::exchange(shared_activity_, {}); }

  /// Returns whether a job has shared a device with somebody else's process since the last call.
  /// The jobs must then be saved at once. Otherwise, after a restart they would be charged for
  /// energy that the other process has already been charged.
  bool TakeSharing() { return std::exchange(sharing_, false); }

  /// Returns the UUIDs of the GPUs that manual and batch jobs hold, whole or in part.
  std::set<std::string> HeldGpus() const;

 private:
  /// A process that was still on a GPU when its job stopped.
  struct Leftover {
    std::string job_id;
    Process process;
    std::chrono::nanoseconds since;
  };

  Result<std::vector<Job>::iterator> Find(const JobName& name, const JobCaller& caller);
  const Job& Begin(Job job, const Node& node);
  JobShares SharesOf(DeviceRef device) const;
  /// `intervals` has one GPU's interval, followed by the intervals of that GPU's partitions.
  void ChargeWithUse(const Node& node, std::span<const DeviceInterval> intervals);
  /// Moves each running job's end to the time of `node`.
  void AdvanceJobs(const Node& node);
  std::vector<Process> LeftoversOf(const Job& job, const Node& node) const;
  void WarnOfLeftovers(Node& node);
  void ChargeWithFault(const Node& node, const Event& event);
  void ChargeWithFaultOfNode(const Node& node, const Event& event);
  /// Ends a job whose epilog ran at `ended_at` and got no answer.
  void Interrupt(Job job, std::chrono::nanoseconds ended_at, GapCause cause);
  Job End(std::vector<Job>::iterator job, JobState state);

  std::string boot_id_;
  JobListener listener_;
  std::vector<Job> running_;
  std::vector<Job> ended_;
  std::vector<Job> just_ended_;
  // Interrupted jobs are kept for a few seconds. The kernel log may still reveal their faults, and
  // their epilogs' requests may still arrive.
  std::vector<Job> interrupted_;
  std::optional<std::chrono::nanoseconds> interrupted_until_;
  std::vector<Leftover> leftovers_;
  UsageBookings shared_activity_;
  bool resuming_ = true;  // It is true until the first ready snapshot after the agent's start.
  // Why the observed jobs have not been seen for a while. The next `FollowObserved` clears it.
  std::optional<GapCause> unobserved_for_ = GapCause::kNoAgent;
  std::optional<std::chrono::nanoseconds> charged_until_;
  bool started_unasked_ = false;
  bool sharing_ = false;
};

}  // namespace gpuward::agent
