#include "kube/offer/reoffer_guard.h"

#include <algorithm>

#include "base/formats/json.h"
#include "base/formats/json_writer.h"
#include "base/system/file.h"

namespace gpuward::kube {
namespace {

constexpr int kFormatVersion = 1;
// In this time the old offer is withdrawn, and kubelet records any allocation that was made just
// before.
constexpr std::chrono::seconds kTimeToSettle{1};

}  // namespace

Result<ReofferGuard> ReofferGuard::Read(const std::string& path) {
  ReofferGuard guard;
  if (!Exists(path)) return guard;
  const DocumentValue file = TRY(ReadJsonFile(path));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  for (const DocumentValue& entry : TRY(file.Member("terms"))->children) {
    guard.terms_[entry.key] = {
        TRY(TRY(entry.Member("gpu"))->Text()), TRY(TRY(entry.Member("resource"))->Text()),
        static_cast<int>(TRY(TRY(entry.Member("replicas"))->Integer(1, INT32_MAX))),
        TRY(TRY(entry.Member("id"))->Text())};
    if (const DocumentValue* factor = entry.Find("memory_factor"))
      guard.terms_[entry.key].memory_factor = static_cast<int>(TRY(factor->Integer(1, INT32_MAX)));
  }
  return guard;
}

std::string ReofferGuard::Json() const {
  JsonWriter json;
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Key("terms").Object([&] {
      for (const auto& [uuid, terms] : terms_) {
        json.Key(uuid).Object([&] {
          json.Field("gpu", terms.gpu_uuid);
          json.Field("resource", terms.resource);
          json.Field("replicas", terms.replicas);
          json.Field("id", terms.id);
          if (terms.resource == kVolcanoResource) json.Field("memory_factor", terms.memory_factor);
        });
      }
    });
  });
  return std::move(json).Finish();
}

std::string ReofferGuard::Describe(const PodAllocation& allocation, const Terms& wanted) const {
  const auto before = terms_.find(allocation.device.Uuid());
  const bool by_terms = before != terms_.end() && allocation.resource == wanted.resource;
  std::string when;
  if (by_terms && before->second.replicas != wanted.replicas)
    when = fmt::format(", from when replicas was {}", before->second.replicas);
  if (by_terms && before->second.memory_factor != wanted.memory_factor)
    when = fmt::format(", from when gpuMemoryFactor was {}", before->second.memory_factor);
  return fmt::format("pod {}/{} still holds {} as {}{}", allocation.pod.pod_namespace,
                     allocation.pod.pod_name, allocation.device_id, allocation.resource, when);
}

std::string ReofferGuard::Admit(const ResourceAssignment& assignment, const OfferedDevice& offered,
                                const PodAllocations& allocations, std::chrono::nanoseconds now) {
  const DeviceRef& device = assignment.device;
  const std::string& uuid = device.Uuid();
  const Terms wanted{device.gpu->identity.uuid, assignment.resource, assignment.replicas,
                     offered.id, assignment.memory_factor};
  const auto outdated = [&](const std::pair<const std::string, Terms>& entry) {
    const auto& [other, terms] = entry;
    if (other == uuid)
      return terms.resource != wanted.resource || terms.replicas != wanted.replicas ||
             terms.memory_factor != wanted.memory_factor;
    return terms.gpu_uuid == wanted.gpu_uuid && (!device.partition || other == terms.gpu_uuid);
  };
  const bool changes = std::ranges::any_of(terms_, outdated);
  const bool is_new = changes || !terms_.contains(uuid);
  if (changes) waiting_since_.try_emplace(uuid, now);

  for (const PodAllocation& allocation : allocations.all) {
    // The device files of a deleted partition can open a new partition, but not a partition that
    // existed beside the deleted one.
    const bool same = !changes && allocation.resource == wanted.resource;
    const bool certain = allocation.deleted_partition.empty() && !allocation.presumed;
    const bool fits = certain ? same && offered.Has(allocation.device_id)
                              : !is_new || (same && allocation.presumed);
    if (!fits && DevicesOverlap(allocation.device, device)) return Describe(allocation, wanted);
  }
  if ((is_new && allocations.unknown) ||
      (changes && allocations.complete_at < waiting_since_[uuid] + kTimeToSettle))
    return std::string(kAwaitsKubelet);
  waiting_since_.erase(uuid);
  std::erase_if(terms_, outdated);
  terms_[uuid] = wanted;
  return {};
}

bool ReofferGuard::HasOfferedVgpus() const {
  return std::ranges::any_of(
      terms_, [](const auto& entry) { return entry.second.resource == kVolcanoResource; });
}

std::optional<int> ReofferGuard::MemoryFactorOf(const Gpu& gpu) const {
  const auto terms = terms_.find(gpu.identity.uuid);
  if (terms == terms_.end() || terms->second.resource != kVolcanoResource) return std::nullopt;
  return terms->second.memory_factor;
}

bool ReofferGuard::HidesPartitions(const Gpu& gpu) const {
  const std::string& uuid = gpu.identity.uuid;
  return gpu.sample.partitions.empty() && !WhyUnhealthy(gpu).empty() &&
         std::ranges::any_of(terms_, [&](const auto& entry) {
           return entry.second.gpu_uuid == uuid && entry.first != uuid;
         });
}

bool ReofferGuard::ResolveDeletedPartition(const Node& node, PodAllocation& allocation) const {
  for (const auto& [uuid, terms] : terms_) {
    const Gpu* gpu = FindGpu(node.gpus, terms.gpu_uuid);
    if (gpu == nullptr || uuid == terms.gpu_uuid || terms.resource != allocation.resource ||
        !OfferedDevice{.id = terms.id, .replicas = terms.replicas}.Has(allocation.device_id))
      continue;
    allocation.device = {gpu};
    allocation.deleted_partition = uuid;
    return true;
  }
  return false;
}

void ReofferGuard::ForgetDeletedPartitions(const Node& node, const PodAllocations& allocations) {
  if (allocations.complete_at.count() == 0) return;
  std::erase_if(terms_, [&](const std::pair<const std::string, Terms>& entry) {
    const auto& [uuid, terms] = entry;
    const Gpu* gpu = FindGpu(node.gpus, terms.gpu_uuid);
    return gpu != nullptr && WhyUnhealthy(*gpu).empty() &&
           std::ranges::count(PartitionsAndGpu(*gpu), uuid, &DeviceRef::Uuid) == 0 &&
           std::ranges::count(allocations.all, uuid, &PodAllocation::deleted_partition) == 0;
  });
}

}  // namespace gpuward::kube
