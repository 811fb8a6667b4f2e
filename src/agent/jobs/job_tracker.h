// The jobs that are running, what they use, and the claims that schedulers' jobs make. It does no
// I/O and reads no clock.
#pragma once

#include <expected>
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

namespace gpuward::agent {

struct Caller {
  std::uint32_t uid;
  bool privileged;  ///< Root, or the agent's own user.
  bool sees_all;    ///< Whether they may know of other users' jobs.
};

/// The running job that a caller means. Each user has their own IDs.
struct JobName {
  std::string id;
  std::optional<JobKind> kind = {};      ///< None for any.
  std::optional<std::string> user = {};  ///< A name or a number.
};

class JobTracker {
 public:
  static constexpr std::size_t kMaxJobs = 1024;
  static constexpr std::size_t kMaxJobsOfUser = 32;

  /// When since boot a scheduler's job ended, if its epilog has left a note of that.
  using EndOfJob = std::function<std::optional<std::chrono::nanoseconds>(const Job&)>;

  /// Of the `stored` jobs, those that have ended are only watched for their leftovers.
  JobTracker(std::vector<Job> stored, std::string boot_id, const EndOfJob& ended_at);

  /// It begins with `node`. Of `job`, all up to its devices must be filled in but its run and
  /// state.
  Result<Job> Start(Job job, const Caller& caller, const Node& node);

  /// For a scheduler's job that began while no agent answered, and that may have ended too.
  void StartLate(Job job, std::optional<std::chrono::nanoseconds> ended_at, const Node& node);

  /// It ends with `node`, which `Take` has seen. If the stop's own round has been given up on,
  /// `asked_at` is when it was asked for, and a GPU that has not been read since gives the job a
  /// gap.
  Result<Job> Stop(const JobName& name, const Caller& caller, const Node& node,
                   std::optional<std::chrono::nanoseconds> asked_at = {});

  /// Ends the running jobs whose epilogs ran before `before` and were not answered.
  void EndLate(const EndOfJob& ended_at, std::chrono::nanoseconds before);

  /// Gives the node's GPUs their claims, and a warning for a process that has outlived its job.
  void Annotate(Node& node);

  void Take(const Node& node, std::span<const DeviceInterval> intervals,
            std::span<const Event> events);

  /// States the gaps that have not ended yet, which are given by the GPU's UUID.
  void NoteGaps(const Node& node, const std::map<std::string, Gap>& gaps);

  std::span<const Job> Running() const { return running_; }
  bool HasEnded() const { return !ended_.empty(); }
  /// Those that have ended, or have changed after their end, since this was last called.
  std::vector<Job> TakeEnded() { return std::exchange(ended_, {}); }

  /// Whether a job has shared a device with another's process since this was last called. The jobs
  /// must then be stored at once: the next agent would give them what that process has been
  /// charged.
  bool TakeSharing() { return std::exchange(sharing_, false); }

  /// The UUIDs of the GPUs that jobs hold, whole or in part.
  std::set<std::string> HeldGpus() const;

 private:
  struct Leftover {
    std::string job_id;
    Process process;
    std::chrono::nanoseconds since;
  };

  Result<std::vector<Job>::iterator> Find(const JobName& name, const Caller& caller);
  JobShares SharesOf(const Gpu& gpu, const Partition* partition) const;
  /// `intervals` are a GPU's, and then its partitions'.
  void ChargeWithUse(const Node& node, std::span<const DeviceInterval> intervals);
  std::vector<Process> LeftoversOf(const Job& job, const Node& node) const;
  void WarnOfLeftovers(Node& node);
  void ChargeWithFault(const Node& node, const Event& event);
  /// For a job that ended at that time, when no agent answered.
  void Interrupt(Job job, std::chrono::nanoseconds ended_at, GapCause cause);
  Job End(std::vector<Job>::iterator job, JobState state);

  std::string boot_id_;
  std::vector<Job> running_;
  std::vector<Job> ended_;
  // Interrupted jobs, for a few seconds. The kernel's log may yet bring up their faults, and their
  // epilog's request may still be on its way.
  std::vector<Job> interrupted_;
  std::optional<std::chrono::nanoseconds> interrupted_until_;
  std::vector<Leftover> leftovers_;
  bool resuming_ = true;
  bool sharing_ = false;
};

}  // namespace gpuward::agent
