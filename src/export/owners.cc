#include "export/owners.h"

#include <algorithm>
#include <ranges>

namespace gpuward::exporter {
namespace {

/// What one owner has claimed and uses of one device.
struct OwnerUsage {
  std::optional<Owner> owner;  // This is empty for the processes that have no owner.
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

std::size_t MaxOwnersOf(const Gpu& gpu) {
  return kMaxOwners + std::ranges::count(gpu.claims, OwnerKind::kPod,
                                         [](const Claim& claim) { return claim.owner.kind; });
}

std::vector<OwnerUsage> UsagesOf(const Gpu& gpu) {
  const std::size_t max_owners = MaxOwnersOf(gpu);
  std::vector<OwnerUsage> usages;
  const auto usage_of = [&](std::optional<Owner> owner, std::string partition) -> OwnerUsage& {
    const auto find = [&] {
      return std::ranges::find_if(usages, [&](const OwnerUsage& u) {
        return u.partition_uuid == partition &&
               (u.owner && owner ? u.owner->IsSameAs(*owner) : u.owner == owner);
      });
    };
    if (find() == usages.end() && usages.size() >= max_owners) {
      owner = {OwnerKind::kOther, ""};
      partition.clear();
    }
    return find() == usages.end() ? usages.emplace_back(owner, partition) : *find();
  };
  for (const Claim& claim : gpu.claims) {
    // A run's ID is a PID, which would make a new series for each command.
    const bool is_run = claim.owner.kind == OwnerKind::kRun;
    OwnerUsage& usage =
        usage_of(is_run ? Owner{OwnerKind::kRun, ""} : claim.owner, claim.partition_uuid);
    usage.claimed = 1;
    usage.memory_share = claim.memory_bytes;
    usage.utilization_share = claim.utilization_ratio;
  }
  for (const Process& process : gpu.sample.processes) {
    OwnerUsage& usage =
        usage_of(process.owners.empty() ? std::nullopt : std::optional(process.owners.front()),
                 process.partition_uuid);
    Add(usage.processes, 1);
    Add(usage.memory, process.memory_used_bytes);
    Add(usage.utilization, process.utilization_ratio);
  }
  for (OwnerUsage& usage : usages) {
    if (usage.processes != 0) continue;
    // An owner without processes uses nothing, provided that the driver can list processes.
    usage.processes = usage.memory = usage.utilization =
        gpu.sample.readings[Metric::kRunningProcesses] ? std::optional(0.0) : std::nullopt;
  }
  return usages;
}

LabelSet LabelsOf(const Gpu& gpu, const OwnerUsage& usage) {
  LabelSet labels;
  labels.Add("gpu", gpu.index ? std::to_string(*gpu.index) : "").Add("uuid", gpu.identity.uuid);
  if (!usage.partition_uuid.empty()) labels.Add("partition_uuid", usage.partition_uuid);
  labels.Add("owner_kind", usage.owner ? EnumName(usage.owner->kind) : "none");
  labels.Add("owner_id", usage.owner ? usage.owner->id : "");
  if (usage.owner && usage.owner->kind == OwnerKind::kPod) {
    labels.Add("namespace", usage.owner->pod_namespace).Add("pod", usage.owner->pod_name);
    labels.Add("container", usage.owner->container_name);
  }
  return labels;
}

}  // namespace

std::vector<Owner> JobsAndPodsOn(DeviceRef device) {
  const Gpu& gpu = *device.gpu;
  std::vector<Owner> owners;
  const std::size_t max_owners = MaxOwnersOf(gpu);
  const auto add = [&](const Owner& owner, const std::string& partition_uuid) {
    const auto& partitions = gpu.sample.partitions;
    const auto used = std::ranges::find(partitions, partition_uuid, &Partition::uuid);
    const bool here =
        device.partition == nullptr || partition_uuid.empty() ||
        (used != partitions.end() && used->gpu_instance == device.partition->gpu_instance);
    const auto same = [&](const Owner& o) {
      return o.IsJob() ? o.id == owner.id : o.IsSameAs(owner);
    };
    if (here && (owner.IsJob() || !owner.pod_name.empty()) && owners.size() < max_owners &&
        std::ranges::none_of(owners, same))
      owners.push_back(owner);
  };
  for (const Claim& claim : gpu.claims) add(claim.owner, claim.partition_uuid);
  for (const Process& process : gpu.sample.processes) {
    for (const Owner& owner : process.owners) add(owner, process.partition_uuid);
  }
  return owners;
}

void WriteOwners(MetricSink& out, const Node& node) {
  std::vector<std::pair<LabelSet, OwnerUsage>> all;
  for (const Gpu& gpu : node.gpus) {
    for (const OwnerUsage& usage : UsagesOf(gpu)) all.emplace_back(LabelsOf(gpu, usage), usage);
  }
  const auto family = [&](std::string_view key, std::optional<double> OwnerUsage::* amount,
                          std::string_view help) {
    out.StartFamily({"gpuward_owner_" + std::string(key), MetricType::kGauge, help});
    for (const auto& [labels, usage] : all) {
      if (usage.*amount) out.AddSample(labels, *(usage.*amount));
    }
  };
  family("claimed", &OwnerUsage::claimed,
         "1 if a scheduler has given the owner this GPU or partition.");
  family("processes", &OwnerUsage::processes, "The number of the owner's processes on the device.");
  family("memory_used_bytes", &OwnerUsage::memory,
         "Memory that the owner's processes hold on the device.");
  family("utilization_ratio", &OwnerUsage::utilization,
         "The sum of the utilization of the owner's processes on the device.");
  family("memory_share_bytes", &OwnerUsage::memory_share,
         "The memory that was assigned to the owner, if it was given only a share of the GPU.");
  family(
      "utilization_share_ratio", &OwnerUsage::utilization_share,
      "The utilization that was assigned to the owner, if it was given only a share of the GPU.");
}

}  // namespace gpuward::exporter
