#include "agent/jobs/observed_jobs.h"

#include <algorithm>

#include "model/allocation.h"

namespace gpuward::agent {
namespace {

Job JobOfPod(const Owner& pod, const WorkloadOfPod& workload_of) {
  return {.kind = JobKind::kPod,
          .id = JobIdOfPod(pod),
          .uid = kNoUid,
          .labels = {.pod_namespace = pod.pod_namespace, .workload = workload_of(pod)}};
}

std::optional<Job> JobOfProcess(const Process& process, const WorkloadOfPod& workload_of) {
  if (process.owners.empty()) return std::nullopt;
  const Owner& owner = process.owners.front();
  if (owner.kind == OwnerKind::kPod) return JobOfPod(owner, workload_of);
  if (owner.kind != OwnerKind::kPbs) return std::nullopt;
  return Job{.kind = JobKind::kPbs,
             .id = owner.id,
             .uid = process.uid.value_or(kNoUid),
             .user = process.user,
             .has_cgroup = true};
}

void AddDevice(std::vector<Job>& jobs, Job job, const Gpu& gpu, const std::string& partition_uuid) {
  const auto known = std::ranges::find_if(
      jobs, [&](const Job& other) { return other.kind == job.kind && other.id == job.id; });
  std::vector<std::string>& devices =
      (known == jobs.end() ? jobs.emplace_back(std::move(job)) : *known).devices;
  const std::string& uuid = partition_uuid.empty() ? gpu.identity.uuid : partition_uuid;
  if (std::ranges::count(devices, uuid) == 0) devices.push_back(uuid);
}

}  // namespace

const Owner* PodOf(const Process& process) {
  const auto pod = std::ranges::find(process.owners, OwnerKind::kPod, &Owner::kind);
  return pod == process.owners.end() ? nullptr : &*pod;
}

std::string JobIdOfPod(const Owner& pod) {
  return pod.pod_name.empty() ? pod.id : pod.pod_namespace + "/" + pod.pod_name;
}

std::vector<Job> ObserveJobs(const Node& node, const WorkloadOfPod& workload_of) {
  std::vector<Job> jobs;
  for (const Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      if (claim.owner.kind == OwnerKind::kPod)
        AddDevice(jobs, JobOfPod(claim.owner, workload_of), gpu, claim.partition_uuid);
    }
    for (const Process& process : gpu.sample.processes) {
      const bool is_claimed = std::ranges::any_of(gpu.claims, [&](const Claim& claim) {
        return claim.owner.kind != OwnerKind::kRun &&
               (process.partition_uuid.empty() || Covers(claim, process.partition_uuid));
      });
      if (is_claimed) continue;
      if (std::optional<Job> job = JobOfProcess(process, workload_of))
        AddDevice(jobs, *std::move(job), gpu, process.partition_uuid);
    }
  }
  return jobs;
}

}  // namespace gpuward::agent
