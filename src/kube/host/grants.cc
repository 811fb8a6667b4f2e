#include "kube/host/grants.h"

#include <algorithm>

#include "kube/cdi/specs.h"

namespace gpuward::kube {
namespace {

using config::DeviceList;

constexpr const char* kVisible = "NVIDIA_VISIBLE_DEVICES";
constexpr std::string_view kListDirectory = "/var/run/nvidia-container-devices";

// NVIDIA's runtime and CDI would each mount the driver, one over the other.
std::vector<DeviceList> ListsFor(const Host& host, const config::KubePolicy& policy) {
  if (!policy.device_list.empty()) return policy.device_list;
  if (host.HasNvidiaRuntime()) return {DeviceList::kEnvvar};
  return {DeviceList::kEnvvar, DeviceList::kCdiCri};
}

void ListForNvidia(Grant& grant, const Unit& unit, const Host& host,
                   const config::KubePolicy& policy, const cdi::Name& name, bool in_cdi) {
  const std::vector<DeviceList> lists = ListsFor(host, policy);
  const auto wanted = [&](DeviceList list) { return std::ranges::count(lists, list) > 0; };
  // An instance has no index that is sure to mean the same to the runtime.
  const bool by_index = policy.lists_indices && unit.partition == nullptr && unit.gpu->ordinal;
  const std::string id = by_index ? std::to_string(*unit.gpu->ordinal) : unit.Uuid();

  grant.environment[kVisible] =
      wanted(DeviceList::kEnvvar) ? id : "void";  // CUDA's images say "all".
  if (wanted(DeviceList::kVolumeMounts)) {
    grant.environment[kVisible] = kListDirectory;
    grant.mounts.push_back({fmt::format("{}/{}", kListDirectory, id), "/dev/null"});
  }
  if (in_cdi && wanted(DeviceList::kCdiCri)) grant.cdi_devices.push_back(name.Qualified());
  if (in_cdi && wanted(DeviceList::kCdiAnnotations))
    grant.annotations[fmt::format("{}gpuward_{}", policy.cdi_annotation_prefix, name.device)] =
        name.Qualified();
}

}  // namespace

bool NvidiaNeedsCdi(const Host& host, const config::KubePolicy& policy) {
  const std::vector<DeviceList> lists = ListsFor(host, policy);
  return host.Nvidia() && std::ranges::any_of(lists, [](DeviceList list) {
           return list == DeviceList::kCdiCri || list == DeviceList::kCdiAnnotations;
         });
}

Grant GrantOf(const Unit& unit, const Kit& kit, const Host& host, const config::KubePolicy& policy,
              bool in_cdi) {
  Grant grant{kit.devices, kit.links};
  if (unit.gpu->vendor == Vendor::kIntel && in_cdi)
    grant.cdi_devices.push_back(cdi::NameOf(unit, kit).Qualified());
  if (unit.gpu->vendor != Vendor::kNvidia) return grant;
  ListForNvidia(grant, unit, host, policy, cdi::NameOf(unit, kit), in_cdi);
  for (const std::string& feature : policy.features) grant.environment[feature] = "enabled";
  return grant;
}

Grant MonitorsGrantOf(const Unit& unit, const Kit& kit, const Host& host,
                      const config::KubePolicy& policy, bool in_cdi) {
  Grant grant{kit.devices};
  grant.Add({kit.for_monitors});
  if (unit.gpu->vendor == Vendor::kNvidia)
    ListForNvidia(grant, unit, host, policy, cdi::DriversName(), in_cdi);
  return grant;
}

}  // namespace gpuward::kube
