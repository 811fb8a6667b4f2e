#include "agent/metrics/owners.h"

#include <algorithm>
#include <ranges>

namespace gpuward::agent {
namespace {

struct Use {
  std::optional<Owner> owner;  // None for processes that have no owner.
  std::string partition_uuid;
  std::optional<double> claimed = 0;
  std::optional<double> processes = 0;
  std::optional<double> memory = {};
  std::optional<double> utilization = {};
  std::optional<double> memory_share = {};
  std::optional<double> utilization_share = {};
};

void Add(std::optional<double>& sum, std::optional<double> amount) {
  if (amount) sum = sum.value_or(0) + *amount;
}

std::size_t MostOwnersOf(const Gpu& gpu) {
  return kMaxOwners + std::ranges::count(gpu.claims, OwnerKind::kPod,
                                         [](const Claim& claim) { return claim.owner.kind; });
}

std::vector<Use> UsesOf(const Gpu& gpu) {
  const std::size_t most = MostOwnersOf(gpu);
  std::vector<Use> uses;
  const auto use_of = [&](std::optional<Owner> owner, std::string partition) -> Use& {
    const auto find = [&] {
      return std::ranges::find_if(uses, [&](const Use& u) {
        return u.partition_uuid == partition &&
               (u.owner && owner ? u.owner->IsSameAs(*owner) : u.owner == owner);
      });
    };
    if (find() == uses.end() && uses.size() >= most) {
      owner = {OwnerKind::kOther, ""};
      partition.clear();
    }
    return find() == uses.end() ? uses.emplace_back(owner, partition) : *find();
  };
  for (const Claim& claim : gpu.claims) {
    Use& use = use_of(claim.owner, claim.partition_uuid);
    use.claimed = 1;
    use.memory_share = claim.memory_bytes;
    use.utilization_share = claim.utilization_ratio;
  }
  for (const Process& process : gpu.sample.processes) {
    Use& use = use_of(process.owners.empty() ? std::nullopt : std::optional(process.owners.front()),
                      process.partition_uuid);
    Add(use.processes, 1);
    Add(use.memory, process.memory_used_bytes);
    Add(use.utilization, process.utilization_ratio);
  }
  for (Use& use : uses) {
    if (use.processes != 0) continue;
    // One that has no process uses nothing, provided that processes can be seen at all.
    use.processes = use.memory = use.utilization =
        gpu.sample.readings[Metric::kRunningProcesses] ? std::optional(0.0) : std::nullopt;
  }
  return uses;
}

Labels LabelsOf(const Gpu& gpu, const Use& use) {
  Labels labels;
  labels.Add("gpu", gpu.index ? std::to_string(*gpu.index) : "").Add("uuid", gpu.identity.uuid);
  if (!use.partition_uuid.empty()) labels.Add("partition_uuid", use.partition_uuid);
  labels.Add("owner_kind", use.owner ? Word(use.owner->kind) : "none");
  labels.Add("owner_id", use.owner ? use.owner->id : "");
  if (use.owner && use.owner->kind == OwnerKind::kPod) {
    labels.Add("namespace", use.owner->pod_namespace).Add("pod", use.owner->pod_name);
    labels.Add("container", use.owner->container_name);
  }
  return labels;
}

}  // namespace

std::vector<Owner> JobsAndPodsOn(const Gpu& gpu, const Partition* partition) {
  std::vector<Owner> owners;
  const std::size_t most = MostOwnersOf(gpu);
  const auto add = [&](const Owner& owner, const std::string& partition_uuid) {
    const auto& partitions = gpu.sample.partitions;
    const auto its = std::ranges::find(partitions, partition_uuid, &Partition::uuid);
    const bool here = partition == nullptr || partition_uuid.empty() ||
                      (its != partitions.end() && its->gpu_instance == partition->gpu_instance);
    const auto same = [&](const Owner& o) {
      return o.IsJob() ? o.id == owner.id : o.IsSameAs(owner);
    };
    if (here && (owner.IsJob() || !owner.pod_name.empty()) && owners.size() < most &&
        std::ranges::none_of(owners, same))
      owners.push_back(owner);
  };
  for (const Claim& claim : gpu.claims) add(claim.owner, claim.partition_uuid);
  for (const Process& process : gpu.sample.processes) {
    for (const Owner& owner : process.owners) add(owner, process.partition_uuid);
  }
  return owners;
}

void WriteOwners(Exposition& out, const Node& node) {
  std::vector<std::pair<Labels, Use>> all;
  for (const Gpu& gpu : node.gpus) {
    for (const Use& use : UsesOf(gpu)) all.emplace_back(LabelsOf(gpu, use), use);
  }
  const auto family = [&](std::string_view key, std::optional<double> Use::* amount,
                          std::string_view help) {
    out.Family("gpuward_owner_" + std::string(key), Exposition::Type::kGauge, help);
    for (const auto& [labels, use] : all) {
      if (use.*amount) out.Sample(labels, *(use.*amount));
    }
  };
  family("claimed", &Use::claimed, "1 if a scheduler has given the owner this GPU or partition.");
  family("processes", &Use::processes, "The owner's processes on it.");
  family("memory_used_bytes", &Use::memory, "Memory that the owner's processes hold on it.");
  family("utilization_ratio", &Use::utilization,
         "The sum of the utilization of the owner's processes on it.");
  family("memory_share_bytes", &Use::memory_share,
         "The memory that it was given, where that is a share.");
  family("utilization_share_ratio", &Use::utilization_share,
         "The utilization that it was given, likewise.");
}

}  // namespace gpuward::agent
