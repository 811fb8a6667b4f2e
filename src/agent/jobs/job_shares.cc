#include "agent/jobs/job_shares.h"

#include <algorithm>

namespace gpuward::agent {
namespace {

/// A container's daemon or the MPS daemon starts such a process for a job, outside the job's
/// cgroup.
bool MayWorkForJob(const Process& process) {
  return process.name.starts_with("nvidia-cuda-mps") ||
         std::ranges::count(process.owners, OwnerKind::kContainer, &Owner::kind) > 0;
}

}  // namespace

const Owner* JobOf(const Process& process) {
  return !process.owners.empty() && process.owners.front().IsJob() ? process.owners.data()
                                                                   : nullptr;
}

void JobShares::Add(const Job& job) {
  UsersJobs& user = users_[job.uid];
  if (job.kind == JobKind::kManual) {
    ++manual_;
    ++user.manual;
  } else {
    ++batch_;
    ++user.batch;
    if (!job.has_cgroup) ++user.batch_without_cgroup;
  }
}

Attribution JobShares::StakeOf(const Job& job) const {
  const double in_idle_time = StakeInIdleTime(job);
  return {[this, &job, in_idle_time](const Process& process) {
            const bool batch = job.kind != JobKind::kManual;
            if (batch && JobOf(process)) return *JobOf(process) == job.AsOwner() ? 1.0 : 0.0;
            // A process that the agent cannot see could be any job's, like the idle time.
            if (!process.uid) return in_idle_time;
            return batch ? BatchStakeIn(process, job) : ManualStakeInUser(*process.uid, job);
          },
          in_idle_time};
}

JobShares::UsersJobs JobShares::JobsOf(std::uint32_t uid) const {
  const auto found = users_.find(uid);
  return found == users_.end() ? UsersJobs() : found->second;
}

// For a process that has a user and is in no job's cgroup.
double JobShares::BatchStakeIn(const Process& process, const Job& job) const {
  const UsersJobs user = JobsOf(*process.uid);
  const bool same_user = job.uid == process.uid;
  if (!MayWorkForJob(process))
    return same_user && !job.has_cgroup ? 1 / user.batch_without_cgroup : 0;
  if (user.batch > 0) return same_user ? 1 / user.batch : 0;
  return process.uid == 0U ? 1 / batch_ : 0;
}

// Root's jobs take the processes of the users who have started none.
double JobShares::ManualStakeInUser(std::uint32_t uid, const Job& job) const {
  const std::uint32_t taker = JobsOf(uid).manual > 0 ? uid : 0;
  return job.uid == taker ? 1 / JobsOf(taker).manual : 0;
}

// A batch job has the idle time of a device that it holds. A job that a person starts has only as
// much of that as it would have of that batch job's processes.
double JobShares::StakeInIdleTime(const Job& job) const {
  if (job.kind != JobKind::kManual) return 1 / batch_;
  if (batch_ == 0) return 1 / manual_;
  double attribution = 0;
  for (const auto& [uid, user] : users_) {
    if (user.batch > 0) attribution += user.batch / batch_ * ManualStakeInUser(uid, job);
  }
  return attribution;
}

}  // namespace gpuward::agent
