// The record of a job's GPU use. Stored records hold the numbers of these enums, so add new values
// only at the end of an enum.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device_ref.h"
#include "usage/summary.h"

namespace gpuward {

inline constexpr std::size_t kMaxJobTextBytes = 256;

/// Who started the job. A user starts a manual job with `gpuward job start`, and the hooks of Slurm
/// and TORQUE start batch jobs. The agent itself finds pods and the jobs of PBS Pro on the GPUs.
enum class JobKind : std::uint8_t { kManual, kSlurm, kTorque, kPod, kPbs };
constexpr auto EnumNamesOf(JobKind) { return NameList("manual", "slurm", "torque", "pod", "pbs"); }

/// Stands for the user of a pod, which has none, and for a user who is unknown or not disclosed.
inline constexpr std::uint32_t kNoUid = UINT32_MAX;

/// Where a scheduler files a job. Each member is empty if the scheduler has no such thing.
struct JobLabels {
  std::string cluster = {};
  std::string account = {};
  std::string partition = {};  ///< The scheduler's partition or queue, and not a part of a GPU.
  std::string pod_namespace = {};
  std::string workload = {};  ///< What owns the pod, such as "Deployment/web".
  /// How often the scheduler had requeued the job before this run, which all of the run's nodes
  /// agree on.
  int restart_count = 0;

  bool operator==(const JobLabels&) const = default;
};

enum class JobState : std::uint8_t {
  kRunning,
  kStopped,
  kRequeued,     ///< The job's next run began before this run was stopped.
  kInterrupted,  ///< The job ended while no agent was running.
};
constexpr auto EnumNamesOf(JobState) {
  return NameList("running", "stopped", "requeued", "interrupted");
}

/// One run of a job on this node. A job that is requeued has a separate record for each run.
struct Job {
  /// Whether a scheduler's hooks start and stop the job.
  bool HasHooks() const { return kind == JobKind::kSlurm || kind == JobKind::kTorque; }
  /// Whether the agent starts and stops the job by itself, as it sees the job come and go.
  bool IsObserved() const { return kind == JobKind::kPod || kind == JobKind::kPbs; }
  /// Returns nothing unless the job `HasHooks`.
  std::optional<Owner> AsOwner() const;
  /// Whether the job belongs to this user.
  bool BelongsToUser(std::string_view name_or_uid) const;
  /// Whether the job was assigned the device. A job that has a whole GPU holds its partitions too.
  bool Holds(DeviceRef device) const;

  std::int64_t serial = 0;  ///< A number that increases with each run of any job on the node.
  JobKind kind = JobKind::kManual;
  std::string id = {};
  /// The number of this run among the user's runs with this ID, starting at 1. It is 0 until the
  /// earlier runs have been counted.
  int run = 0;
  std::string name = {};
  std::string alias = {};  ///< The job's name in its cgroup path, if that differs from `id`.
  std::uint32_t uid = 0;
  std::string user = {};
  JobState state = JobState::kRunning;
  std::vector<std::string> devices = {};  ///< The UUIDs of the job's GPUs and partitions.
  std::string boot_id = {};
  std::chrono::nanoseconds started_at{};  ///< The time since the boot that `boot_id` identifies.
  UsageSummary summary = {};
  std::vector<Process> leftovers = {};  ///< The job's processes that outlived the job.
  bool has_cgroup = false;  ///< A process has been seen in the scheduler's cgroup for this job.
  JobLabels labels = {};
};

/// Adds an account to the job's summary for each of the node's devices that the job holds.
void OpenAccounts(Job& job, const std::vector<Gpu>& gpus);

/// Whether Slurm or TORQUE could give a job this ID, in any of the forms that they print.
bool LooksLikeSchedulerJobId(std::string_view id);

}  // namespace gpuward
