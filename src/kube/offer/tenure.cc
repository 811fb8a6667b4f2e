#include "kube/offer/tenure.h"

#include <algorithm>

#include "base/file.h"
#include "base/json_writer.h"
#include "base/yaml.h"

namespace gpuward::kube {
namespace {

constexpr int kFormatVersion = 1;
// In which the old offer is withdrawn, and kubelet notes what it was given just before that.
constexpr std::chrono::seconds kTimeToSettle{1};

}  // namespace

Result<Tenure> Tenure::Read(const std::string& path) {
  Tenure tenure;
  if (!Exists(path)) return tenure;
  const Yaml file = TRY(ReadYamlFile(path));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  for (const Yaml& entry : TRY(file.Member("terms"))->children) {
    tenure.terms_[entry.key] = {
        TRY(TRY(entry.Member("gpu"))->Text()), TRY(TRY(entry.Member("resource"))->Text()),
        static_cast<int>(TRY(TRY(entry.Member("replicas"))->Integer(1, INT32_MAX)))};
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
        });
      }
    });
  });
  return std::move(json).Finish();
}

std::string Tenure::Admit(const Allotment& allotment, const Lot& lot, const Holdings& holdings,
                          std::chrono::nanoseconds now) {
  const Unit& unit = allotment.unit;
  const std::string& uuid = unit.Uuid();
  const Terms wanted{unit.gpu->identity.uuid, allotment.resource, allotment.replicas};
  const auto outdated = [&](const std::pair<const std::string, Terms>& entry) {
    const auto& [other, terms] = entry;
    if (other == uuid) return terms != wanted;
    return terms.gpu_uuid == wanted.gpu_uuid && (!unit.partition || other == terms.gpu_uuid);
  };
  const bool changes = std::ranges::any_of(terms_, outdated);
  if (changes) waiting_since_.try_emplace(uuid, now);

  for (const Holding& holding : holdings.all) {
    const bool fits = !changes && holding.resource == wanted.resource && lot.Has(holding.device_id);
    if (!fits && holding.unit.Overlaps(unit)) {
      return fmt::format("pod {}/{} still holds it as {}, on other terms",
                         holding.pod.pod_namespace, holding.pod.pod_name, holding.resource);
    }
  }
  if (changes && holdings.complete_at < waiting_since_[uuid] + kTimeToSettle)
    return std::string(kAwaitsKubelet);
  waiting_since_.erase(uuid);
  std::erase_if(terms_, outdated);
  terms_[uuid] = wanted;
  return {};
}

void Tenure::Forget(const Node& node) {
  std::erase_if(terms_, [&](const std::pair<const std::string, Terms>& entry) {
    const auto& [uuid, terms] = entry;
    const Gpu* gpu = FindGpu(node.gpus, terms.gpu_uuid);
    return gpu && IsUp(*gpu) && std::ranges::count(UnitsOf(*gpu), uuid, &Unit::Uuid) == 0;
  });
}

}  // namespace gpuward::kube
