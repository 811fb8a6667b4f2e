#include "kube/offer/tenure.h"

#include <algorithm>

#include "base/formats/json.h"
#include "base/formats/json_writer.h"
#include "base/system/file.h"

namespace gpuward::kube {
namespace {

constexpr int kFormatVersion = 1;
// In which the old offer is withdrawn, and kubelet notes what it was given just before that.
constexpr std::chrono::seconds kTimeToSettle{1};

}  // namespace

Result<Tenure> Tenure::Read(const std::string& path) {
  Tenure tenure;
  if (!Exists(path)) return tenure;
  const Yaml file = TRY(ReadJsonFile(path));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  for (const Yaml& entry : TRY(file.Member("terms"))->children) {
    tenure.terms_[entry.key] = {
        TRY(TRY(entry.Member("gpu"))->Text()), TRY(TRY(entry.Member("resource"))->Text()),
        static_cast<int>(TRY(TRY(entry.Member("replicas"))->Integer(1, INT32_MAX))),
        TRY(TRY(entry.Member("id"))->Text())};
    if (const Yaml* factor = entry.Find("memory_factor"))
      tenure.terms_[entry.key].memory_factor = static_cast<int>(TRY(factor->Integer(1, INT32_MAX)));
  }
  return tenure;
}

std::string Tenure::Json() const {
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

std::string Tenure::Describe(const Holding& holding, const Terms& wanted) const {
  const auto before = terms_.find(holding.unit.Uuid());
  const bool by_terms = before != terms_.end() && holding.resource == wanted.resource;
  std::string when;
  if (by_terms && before->second.replicas != wanted.replicas)
    when = fmt::format(", from when replicas was {}", before->second.replicas);
  if (by_terms && before->second.memory_factor != wanted.memory_factor)
    when = fmt::format(", from when gpuMemoryFactor was {}", before->second.memory_factor);
  return fmt::format("pod {}/{} still holds {} as {}{}", holding.pod.pod_namespace,
                     holding.pod.pod_name, holding.device_id, holding.resource, when);
}

std::string Tenure::Admit(const Allotment& allotment, const Lot& lot, const Holdings& holdings,
                          std::chrono::nanoseconds now) {
  const Unit& unit = allotment.unit;
  const std::string& uuid = unit.Uuid();
  const Terms wanted{unit.gpu->identity.uuid, allotment.resource, allotment.replicas, lot.id,
                     allotment.memory_factor};
  const auto outdated = [&](const std::pair<const std::string, Terms>& entry) {
    const auto& [other, terms] = entry;
    if (other == uuid)
      return terms.resource != wanted.resource || terms.replicas != wanted.replicas ||
             terms.memory_factor != wanted.memory_factor;
    return terms.gpu_uuid == wanted.gpu_uuid && (!unit.partition || other == terms.gpu_uuid);
  };
  const bool changes = std::ranges::any_of(terms_, outdated);
  const bool is_new = changes || !terms_.contains(uuid);
  if (changes) waiting_since_.try_emplace(uuid, now);

  for (const Holding& holding : holdings.all) {
    // A partition's old device files can open a new one, but not those that stood beside it.
    const bool same = !changes && holding.resource == wanted.resource;
    const bool certain = holding.former.empty() && !holding.presumed;
    const bool fits =
        certain ? same && lot.Has(holding.device_id) : !is_new || (same && holding.presumed);
    if (!fits && holding.unit.Overlaps(unit)) return Describe(holding, wanted);
  }
  if ((is_new && holdings.unknown) ||
      (changes && holdings.complete_at < waiting_since_[uuid] + kTimeToSettle))
    return std::string(kAwaitsKubelet);
  waiting_since_.erase(uuid);
  std::erase_if(terms_, outdated);
  terms_[uuid] = wanted;
  return {};
}

bool Tenure::HasOfferedVgpus() const {
  return std::ranges::any_of(
      terms_, [](const auto& entry) { return entry.second.resource == kVolcanoResource; });
}

std::optional<int> Tenure::MemoryFactorOf(const Gpu& gpu) const {
  const auto terms = terms_.find(gpu.identity.uuid);
  if (terms == terms_.end() || terms->second.resource != kVolcanoResource) return std::nullopt;
  return terms->second.memory_factor;
}

bool Tenure::HidesPartitions(const Gpu& gpu) const {
  const std::string& uuid = gpu.identity.uuid;
  return gpu.sample.partitions.empty() && !TroubleOf(gpu).empty() &&
         std::ranges::any_of(terms_, [&](const auto& entry) {
           return entry.second.gpu_uuid == uuid && entry.first != uuid;
         });
}

bool Tenure::Recall(const Node& node, Holding& holding) const {
  for (const auto& [uuid, terms] : terms_) {
    const Gpu* gpu = FindGpu(node.gpus, terms.gpu_uuid);
    if (gpu == nullptr || uuid == terms.gpu_uuid || terms.resource != holding.resource ||
        !Lot{.id = terms.id, .replicas = terms.replicas}.Has(holding.device_id))
      continue;
    holding.unit = {gpu};
    holding.former = uuid;
    return true;
  }
  return false;
}

void Tenure::Forget(const Node& node, const Holdings& holdings) {
  if (holdings.complete_at.count() == 0) return;
  std::erase_if(terms_, [&](const std::pair<const std::string, Terms>& entry) {
    const auto& [uuid, terms] = entry;
    const Gpu* gpu = FindGpu(node.gpus, terms.gpu_uuid);
    return gpu != nullptr && TroubleOf(*gpu).empty() &&
           std::ranges::count(UnitsOf(*gpu), uuid, &Unit::Uuid) == 0 &&
           std::ranges::count(holdings.all, uuid, &Holding::former) == 0;
  });
}

}  // namespace gpuward::kube
