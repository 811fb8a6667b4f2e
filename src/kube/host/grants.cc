#include "kube/host/grants.h"

#include <algorithm>

#include "base/system/file.h"
#include "kube/cdi/specs.h"

namespace gpuward::kube {
namespace {

using config::DeviceList;

constexpr const char* kVisible = "NVIDIA_VISIBLE_DEVICES";
constexpr std::string_view kListDirectory = "/var/run/nvidia-container-devices";

/// The files that NVIDIA's runtime adds for each of its variables. The device files are prefixes.
struct Feature {
  std::string_view variable;
  std::vector<std::string> devices;
  std::vector<std::string> mounts = {};
};

void AddFeatures(Grant& grant, const Host& host, const config::KubePolicy& policy) {
  static const auto features = std::to_array<Feature>({
      {"NVIDIA_GDS", {"/dev/nvidia-fs"}, {"/run/udev", "/etc/cufile.json"}},
      {"NVIDIA_MOFED", {"/dev/infiniband/uverbs", "/dev/infiniband/rdma_cm"}},
      {"NVIDIA_GDRCOPY", {"/dev/gdrdrv"}},
  });
  for (const auto& [variable, devices, mounts] : features) {
    if (std::ranges::count(policy.features, variable) == 0) continue;
    grant.environment[std::string(variable)] = "enabled";
    for (const std::string& prefix : devices) grant.Add({host.DevicesStartingWith(prefix)});
    for (const std::string& path : mounts) {
      if (Exists(host.Seen(path))) grant.mounts.push_back({path, path});
    }
  }
}

// Nothing on the host says which runtime a pod gets, or whether that runtime reads CDI specs, so a
// container is given both lists. Where the spec is applied, it turns NVIDIA's runtime off.
std::vector<DeviceList> ListsFor(const Host& host, const config::KubePolicy& policy) {
  if (!policy.device_list.empty()) return policy.device_list;
  // CUDA cannot start without this file, and only NVIDIA's runtime can still make it.
  if (host.HasNvidiaRuntime() && !host.Device("/dev/nvidia-uvm")) return {DeviceList::kEnvvar};
  return {DeviceList::kEnvvar, DeviceList::kCdiCri};
}

bool UsesCdi(const Host& host, const config::KubePolicy& policy) {
  return std::ranges::any_of(ListsFor(host, policy), [](DeviceList list) {
    return list == DeviceList::kCdiCri || list == DeviceList::kCdiAnnotations;
  });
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
  return host.Nvidia() && UsesCdi(host, policy);
}

bool IsLeftToNvidiaRuntime(const Host& host, const config::KubePolicy& policy) {
  return host.HasNvidiaRuntime() && !policy.device_list.empty() && !UsesCdi(host, policy);
}

Grant GrantOf(const Unit& unit, const Kit& kit, const Host& host, const config::KubePolicy& policy,
              bool in_cdi) {
  Grant grant{kit.devices, kit.links};
  if (unit.gpu->vendor == Vendor::kIntel && in_cdi)
    grant.cdi_devices.push_back(cdi::NameOf(unit, kit).Qualified());
  if (unit.gpu->vendor != Vendor::kNvidia) return grant;
  ListForNvidia(grant, unit, host, policy, cdi::NameOf(unit, kit), in_cdi);
  AddFeatures(grant, host, policy);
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
