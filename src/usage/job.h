// One run of a job. Stored records hold the numbers of these enums: append only.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device_ref.h"
#include "usage/summary.h"

namespace gpuward {

inline constexpr std::size_t kLongestJobText = 256;

enum class JobKind : std::uint8_t { kManual, kSlurm, kTorque };
constexpr auto WordsOf(JobKind) { return Words("manual", "slurm", "torque"); }

enum class JobState : std::uint8_t {
  kRunning,
  kStopped,
  kRequeued,     ///< Its next run began, and nothing had stopped this one.
  kInterrupted,  ///< It ended while no agent ran.
};
constexpr auto WordsOf(JobState) { return Words("running", "stopped", "requeued", "interrupted"); }

struct Job {
  /// None for one that no scheduler runs.
  std::optional<Owner> AsOwner() const;
  bool IsOf(std::string_view name_or_uid) const;
  bool Holds(DeviceRef device) const;

  std::int64_t serial = 0;  ///< Rises from one run of any job to the next.
  JobKind kind = JobKind::kManual;
  std::string id = {};
  int run = 0;  ///< From 1 for each user's ID. 0 until the earlier ones have been counted.
  std::string name = {};
  std::string alias = {};  ///< What its cgroup calls it, if not by its ID.
  std::uint32_t uid = 0;
  std::string user = {};
  JobState state = JobState::kRunning;
  std::vector<std::string> devices = {};  ///< The UUIDs of its GPUs and partitions.
  std::string boot_id = {};
  std::chrono::nanoseconds started_at{};  ///< Since that boot.
  UsageSummary summary = {};
  std::vector<Process> leftovers = {};  ///< Its processes that were still there when it stopped.
  bool has_cgroup = false;  ///< A process has been seen in its scheduler's cgroup for it.
};

/// Gives the job's summary an account for each of the node's devices that the job holds.
void OpenAccounts(Job& job, const std::vector<Gpu>& gpus);

/// Whether Slurm or TORQUE could give a job this ID, in any of the ways that they show one.
bool LooksLikeSchedulersId(std::string_view id);

}  // namespace gpuward
