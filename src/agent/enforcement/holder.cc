#include "agent/enforcement/holder.h"

#include <algorithm>

#include <fmt/core.h>

#include "agent/jobs/observed_jobs.h"
#include "model/allocation.h"

namespace gpuward::agent {
namespace {

const Job* FindJob(std::span<const Job> running, const Owner& owner) {
  const auto job =
      std::ranges::find_if(running, [&](const Job& j) { return j.AsOwner() == owner; });
  return job == running.end() ? nullptr : &*job;
}

Holder HolderOfSchedulers(const Owner& owner, std::span<const Job> running) {
  if (owner.kind == OwnerKind::kPod) return {HolderNameOfPod(owner), owner};
  Holder holder{fmt::format("{} job {}", EnumName(owner.kind), owner.id), owner};
  if (const Job* job = FindJob(running, owner)) {
    holder.uid = job->uid;
    holder.user = job->user;
    holder.account = job->labels.account;
  }
  return holder;
}

/// Where a scheduler makes no cgroups, a process belongs to the job that its user has on the
/// device. If the user has several such jobs, the process is not known to belong to any of them.
const Owner* JobWithoutCgroup(const Process& process, const Gpu& gpu,
                              std::span<const Job> running) {
  const Owner* found = nullptr;
  for (const Claim& claim : gpu.claims) {
    const Job* job = FindJob(running, claim.owner);
    if (!job || job->has_cgroup || process.uid != job->uid ||
        !Covers(claim, process.partition_uuid))
      continue;
    if (found && *found != claim.owner) return nullptr;
    found = &claim.owner;
  }
  return found;
}

Holder HolderOfProcess(const Process& process, const Gpu& gpu, std::span<const Job> running) {
  const Owner* owner = process.owners.empty() ? nullptr : &process.owners.front();
  if (owner && (owner->IsJob() || owner->kind == OwnerKind::kPod))
    return HolderOfSchedulers(*owner, running);
  if (const Owner* job = JobWithoutCgroup(process, gpu, running))
    return HolderOfSchedulers(*job, running);
  if (owner && owner->kind == OwnerKind::kContainer)
    return {fmt::format("container {:.12}", owner->id), *owner};

  const std::string of_user = process.uid ? fmt::format(" of UID {}", *process.uid) : "";
  const auto run = std::ranges::find_if(gpu.claims, [&](const Claim& claim) {
    return claim.owner.kind == OwnerKind::kRun && Covers(claim, process.partition_uuid);
  });
  if (run != gpu.claims.end()) return {fmt::format("run {}{}", run->owner.id, of_user), run->owner};
  return {fmt::format("process {}{}", process.pid, of_user)};
}

Holder& AddHolder(std::vector<Holder>& holders, Holder holder) {
  const auto known = std::ranges::find(holders, holder.name, &Holder::name);
  if (known == holders.end()) return holders.emplace_back(std::move(holder));
  // A pod's claim may lack the UID, which its processes have.
  if (known->IsPod() && known->owner->id.empty()) known->owner->id = holder.owner->id;
  return *known;
}

HeldDevice& AddDevice(Holder& holder, const Gpu& gpu, const std::string& partition_uuid) {
  const auto known = std::ranges::find_if(holder.devices, [&](const HeldDevice& device) {
    return device.gpu_uuid == gpu.identity.uuid && device.partition_uuid == partition_uuid;
  });
  if (known != holder.devices.end()) return *known;
  return holder.devices.emplace_back(HeldDevice{gpu.identity.uuid, gpu.index, partition_uuid});
}

void AddProcess(Holder& holder, const Process& process) {
  if (!holder.Has(process)) holder.processes.push_back(process);
  if (holder.uid || holder.IsPod()) return;
  holder.uid = process.uid;
  holder.user = process.user;
}

}  // namespace

bool Holder::Holds(std::string_view gpu_uuid) const {
  return std::ranges::count(devices, gpu_uuid, &HeldDevice::gpu_uuid) > 0;
}

bool Holder::Has(const Process& process) const {
  return std::ranges::any_of(processes, [&](const Process& own) {
    return own.pid == process.pid && own.started_at == process.started_at;
  });
}

std::string HolderNameOfPod(const Owner& pod) { return "pod " + JobIdOfPod(pod); }

std::vector<Holder> FindHolders(const Node& node, std::span<const Job> running) {
  std::vector<Holder> holders;
  for (const Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      if (!claim.owner.IsJob() && claim.owner.kind != OwnerKind::kPod) continue;
      Holder& holder = AddHolder(holders, HolderOfSchedulers(claim.owner, running));
      AddDevice(holder, gpu, claim.partition_uuid).is_claimed = true;
    }
    for (const Process& process : gpu.sample.processes) {
      if (std::ranges::count(process.owners, OwnerKind::kDiag, &Owner::kind) > 0) continue;
      Holder& holder = AddHolder(holders, HolderOfProcess(process, gpu, running));
      AddDevice(holder, gpu, process.partition_uuid);
      AddProcess(holder, process);
    }
  }
  return holders;
}

}  // namespace gpuward::agent
