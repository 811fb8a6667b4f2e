// The jobs that are running, what they use, and the claims that schedulers' jobs make. It does no
// I/O and reads no clock.
#pragma once

#include <expected>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "model/job.h"
#include "model/meter.h"

namespace gpuward::agent {

struct JobRefusal {
  int status;  ///< HTTP's.
  std::string_view code;
  std::string detail;
};

struct Caller {
  std::uint32_t uid;
  bool privileged;  ///< Root, or the agent's own user.
};

class JobBook {
 public:
  static constexpr std::size_t kMostJobs = 1024;
  static constexpr std::size_t kMostJobsOfUser = 32;

  /// Of the `stored` jobs, those that have ended are only watched for their leftovers. `ended_at`
  /// tells of a scheduler's job whether its hook said, while no agent ran, that it had ended, and
  /// when since boot.
  JobBook(std::vector<Job> stored, std::string boot_id,
          const std::function<std::optional<std::chrono::nanoseconds>(const Job&)>& ended_at);

  /// It begins with `node`. Of `job`, all up to its devices must be filled in but its run and
  /// state.
  std::expected<Job, JobRefusal> Start(Job job, const Caller& caller, const Node& node);

  /// It ends with `node`, which `Take` has seen. With no `kind`, a job of any kind will do.
  std::expected<Job, JobRefusal> Stop(std::optional<JobKind> kind, const std::string& id,
                                      const Caller& caller, const Node& node);

  /// Gives the node's GPUs their claims, and a warning for a process that has outlived its job.
  void Annotate(Node& node);

  void Take(const Node& node, std::span<const DeviceSlice> slices, std::span<const Event> events);

  std::span<const Job> Running() const { return running_; }
  /// Those that have ended since this was last called.
  std::vector<Job> TakeEnded() { return std::exchange(ended_, {}); }

  /// The UUIDs of the GPUs that jobs hold, whole or in part.
  std::set<std::string> HeldGpus() const;

 private:
  struct Leftover {
    std::string job_id;
    Process process;
    std::chrono::nanoseconds since;
  };

  /// The jobs that hold the device and are of `job`'s sort: manual, or a scheduler's.
  std::vector<const Job*> Rivals(const Job& job, const Gpu& gpu, const Partition* partition) const;
  std::vector<Process> LeftoversOf(const Job& job, const Node& node) const;
  void WarnOfLeftovers(Node& node);
  void ChargeWithFault(const Node& node, const Event& event);
  Job End(std::vector<Job>::iterator job, JobState state);

  std::string boot_id_;
  std::vector<Job> running_;
  std::vector<Job> ended_;
  std::vector<Leftover> leftovers_;
  std::set<std::int64_t> with_cgroup_;  // The running jobs in whose cgroup a process has been seen.
  bool resuming_ = true;
};

}  // namespace gpuward::agent
