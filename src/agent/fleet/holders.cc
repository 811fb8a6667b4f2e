#include "agent/fleet/holders.h"

#include <algorithm>
#include <tuple>

#include "base/text/unicode.h"
#include "model/holders.h"

namespace gpuward::agent {
namespace {

/// A manual job may have any ID, and never matches, because it only measures.
const Job* FindJob(std::span<const Job> jobs, const Owner& owner) {
  const auto found = std::ranges::find_if(jobs, [&](const Job& job) {
    if (job.kind == JobKind::kPbs) return owner.kind == OwnerKind::kPbs && owner.id == job.id;
    return job.AsOwner() == owner;
  });
  return found == jobs.end() ? nullptr : &*found;
}

/// A process may show only its pod's UID, while the pod's claim has the name too.
Owner WithPodName(const Owner& owner, const Gpu& gpu) {
  if (!owner.pod_name.empty()) return owner;
  const auto claim = std::ranges::find_if(gpu.claims, [&](const Claim& each) {
    return each.owner.kind == owner.kind && each.owner.id == owner.id;
  });
  return claim == gpu.claims.end() ? owner : claim->owner;
}

/// `user` is the user of the owner's process, if there is a process.
GpuHolder HolderFor(const Owner& owner, const std::string& user, std::span<const Job> jobs) {
  GpuHolder holder{.kind = owner.kind,
                   .id = owner.pod_name.empty() ? owner.id : owner.pod_name,
                   .pod_namespace = owner.pod_namespace};
  // The user inside a pod, or of a diagnostic run's worker, is not the person who started it.
  if (owner.kind != OwnerKind::kPod && owner.kind != OwnerKind::kDiag) holder.user = user;
  if (const Job* job = FindJob(jobs, owner)) {
    holder.account = job->labels.account;
    if (!job->user.empty()) holder.user = job->user;
  }
  return holder;
}

/// Where a scheduler makes no cgroups, only its user shows that a process belongs to a job.
bool BelongsToClaimingJob(const Process& process, const Gpu& gpu, std::span<const Job> jobs) {
  return std::ranges::any_of(gpu.claims, [&](const Claim& claim) {
    const Job* job = FindJob(jobs, claim.owner);
    return job && !job->has_cgroup && job->uid == process.uid;
  });
}

std::vector<GpuHolder> HoldersOf(const Gpu& gpu, std::span<const Job> jobs, bool with_user_names) {
  std::vector<GpuHolder> holders;
  const auto add = [&](GpuHolder holder, bool claimed) {
    if (!with_user_names) holder.user.clear();
    for (std::string* text : {&holder.id, &holder.account, &holder.pod_namespace, &holder.user})
      text->resize(TruncateToBytes(*text, kMaxHolderTextBytes).size());
    holder.claimed = claimed;
    const bool is_listed = std::ranges::any_of(holders, [&](const GpuHolder& listed) {
      return listed.kind == holder.kind && listed.id == holder.id &&
             listed.pod_namespace == holder.pod_namespace &&
             (holder.kind || listed.user == holder.user);
    });
    if (!is_listed) holders.push_back(std::move(holder));
  };
  for (const Claim& claim : gpu.claims) {
    // A run's PID means nothing on another host. Its processes name its user.
    if (claim.owner.kind != OwnerKind::kRun) add(HolderFor(claim.owner, "", jobs), true);
  }
  for (const Process& process : gpu.sample.processes) {
    if (!process.owners.empty()) {
      add(HolderFor(WithPodName(process.owners.front(), gpu), process.user, jobs), false);
    } else if (!BelongsToClaimingJob(process, gpu, jobs)) {
      add({.user = process.user}, false);
    }
  }
  // The order must not follow the processes, which come and go while their holders stay.
  std::ranges::sort(holders, {}, [](const GpuHolder& h) {
    return std::tuple(!h.claimed, !h.kind, h.kind, std::tie(h.pod_namespace, h.id, h.user));
  });
  return holders;
}

}  // namespace

void AddHolders(NodeSummary& summary, const Node& node, std::span<const Job> jobs,
                bool with_user_names) {
  for (std::size_t i = 0; i < node.gpus.size(); ++i) {
    std::vector<GpuHolder> holders = HoldersOf(node.gpus[i], jobs, with_user_names);
    holders.resize(
        std::min({holders.size(), kMaxHoldersOfGpu, kMaxHoldersInReport / node.gpus.size()}));
    summary.gpus[i].holders = std::move(holders);
  }
}

}  // namespace gpuward::agent
