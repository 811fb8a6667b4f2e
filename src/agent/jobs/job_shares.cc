#include "agent/jobs/job_shares.h"

#include <algorithm>

#include "agent/jobs/observed_jobs.h"

namespace gpuward::agent {
namespace {

/// Returns whether a container daemon or the MPS daemon may have started the process for a job,
/// outside that job's cgroup.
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
  if (job.IsObserved()) {
    ++observed_;
    return;
  }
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

Attribution JobShares::AttributionOf(const Job& job) const {
  const double idle_share = ShareOfIdleTime(job);
  return {[this, &job, idle_share](const Process& process) {
            if (job.IsObserved()) return ObservedShareOfProcess(process, job);
            const bool batch = job.HasHooks();
            if (batch && JobOf(process)) return *JobOf(process) == job.AsOwner() ? 1.0 : 0.0;
            // A process that the agent cannot inspect could be any job's, so it is split like idle
            // time.
            if (!process.uid) return idle_share;
            return batch ? BatchShareOfProcess(process, job) : ManualShareOfUser(*process.uid, job);
          },
          idle_share};
}

JobShares::UsersJobs JobShares::JobsOf(std::uint32_t uid) const {
  const auto found = users_.find(uid);
  return found == users_.end() ? UsersJobs() : found->second;
}

// The process must have a known user, and must not be in any job's cgroup.
double JobShares::BatchShareOfProcess(const Process& process, const Job& job) const {
  const UsersJobs user = JobsOf(*process.uid);
  const bool same_user = job.uid == process.uid;
  if (!MayWorkForJob(process))
    return same_user && !job.has_cgroup ? 1 / user.batch_without_cgroup : 0;
  if (user.batch > 0) return same_user ? 1 / user.batch : 0;
  return process.uid == 0U ? 1 / batch_ : 0;
}

double JobShares::ObservedShareOfProcess(const Process& process, const Job& job) const {
  if (batch_ > 0) return 0;
  if (const Owner* owner = JobOf(process))
    return job.kind == JobKind::kPbs && owner->kind == OwnerKind::kPbs && owner->id == job.id ? 1
                                                                                              : 0;
  if (job.kind != JobKind::kPod) return 0;
  const Owner* pod = PodOf(process);
  if (pod != nullptr && JobIdOfPod(*pod) == job.id) return 1;
  // Without kubelet's log files, a process's pod has no name to compare with the names in claims.
  const bool is_undecided = pod ? pod->pod_name.empty() && !job.labels.pod_namespace.empty()
                                : !process.uid || MayWorkForJob(process);
  return is_undecided ? 1 / observed_ : 0;
}

// Root's manual jobs are charged for the processes of users who have no manual job.
double JobShares::ManualShareOfUser(std::uint32_t uid, const Job& job) const {
  const std::uint32_t charged_uid = JobsOf(uid).manual > 0 ? uid : 0;
  return job.uid == charged_uid ? 1 / JobsOf(charged_uid).manual : 0;
}

// Batch jobs share the idle time of a device equally. A manual job gets the same share of a batch
// job's idle time as it would get of that batch job's processes.
double JobShares::ShareOfIdleTime(const Job& job) const {
  if (job.IsObserved()) return batch_ > 0 ? 0 : 1 / observed_;
  if (job.HasHooks()) return 1 / batch_;
  if (batch_ == 0) return 1 / manual_;
  double share = 0;
  for (const auto& [uid, user] : users_) {
    if (user.batch > 0) share += user.batch / batch_ * ManualShareOfUser(uid, job);
  }
  return share;
}

}  // namespace gpuward::agent
