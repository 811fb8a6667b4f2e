#include "probe/nvidia/mig_controls.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/text/strings.h"

namespace gpuward::probe::nvidia {
namespace {

// NVML cannot list the kinds of profile or the IDs, so every number below these limits is tried.
constexpr unsigned kMaxProfiles = 32;
constexpr unsigned kMaxGpuInstances = 64;
constexpr unsigned kMaxComputeInstances = 8;

/// Returns the GPU's profiles, by their IDs.
Result<std::map<unsigned, MigProfile>> Profiles(const NvmlLibrary& nvml, Device device) {
  if (!IsMigOn(nvml, device)) {
    unsigned current = 0;
    TRY(ToResult(nvml.DeviceGetMigMode.Get(device, &current)));
    return Fail(ErrorCode::kNotSupported, "MIG is off", "turn it on with `gpuward set --mig on`");
  }
  std::map<unsigned, MigProfile> profiles;
  for (unsigned kind = 0; kind < kMaxProfiles; ++kind) {
    GpuInstanceProfile info{};
    info.version = VersionWord<GpuInstanceProfile>(2);
    const Return status = nvml.DeviceGetGpuInstanceProfileInfoV(device, kind, &info);
    if (status == Return::kNotSupported || status == Return::kInvalidArgument) continue;
    TRY(ToResult(status));
    info.name.back() = '\0';
    std::string_view name = info.name.data();
    if (name.starts_with("MIG ")) name.remove_prefix(4);
    profiles[info.id] = {Lower(name),
                         static_cast<int>(info.slices),
                         static_cast<double>(info.memory_mebibytes << 20),
                         static_cast<int>(info.multiprocessors),
                         static_cast<int>(info.max),
                         static_cast<int>(TRY(ToResult(
                             nvml.DeviceGetGpuInstanceRemainingCapacity.Get(device, info.id))))};
  }
  return profiles;
}

/// Returns the instances that `by_id` finds in `parent`, trying each ID below `max`.
template <typename Instance>
std::vector<Instance> FindByIds(const auto& by_id, auto parent, unsigned max) {
  std::vector<Instance> all;
  for (unsigned id = 0; id < max; ++id) {
    if (const auto instance = by_id.Get(parent, id)) all.push_back(*instance);
  }
  return all;
}

std::vector<GpuInstance> GpuInstances(const NvmlLibrary& nvml, Device device) {
  return FindByIds<GpuInstance>(nvml.DeviceGetGpuInstanceById, device, kMaxGpuInstances);
}

std::vector<ComputeInstance> ComputeInstances(const NvmlLibrary& nvml, GpuInstance instance) {
  return FindByIds<ComputeInstance>(nvml.GpuInstanceGetComputeInstanceById, instance,
                                    kMaxComputeInstances);
}

Result<> Destroy(const NvmlLibrary& nvml, GpuInstance instance) {
  for (ComputeInstance part : ComputeInstances(nvml, instance))
    TRY(ToResult(nvml.ComputeInstanceDestroy(part)));
  return ToResult(nvml.GpuInstanceDestroy(instance));
}

// Creates a compute instance that fills the GPU instance. Several profiles can have all of the
// slices, so the profile with the most multiprocessors is chosen.
Result<> CreateComputeInstance(const NvmlLibrary& nvml, GpuInstance instance, int slices) {
  std::optional<ComputeInstanceProfile> best;
  for (unsigned kind = 0; kind < kMaxProfiles; ++kind) {
    const auto info =
        nvml.GpuInstanceGetComputeInstanceProfileInfo.Get(instance, kind, kSharedEngines);
    if (!info || static_cast<int>(info->slices) != slices) continue;
    if (!best || info->multiprocessors > best->multiprocessors) best = *info;
  }
  if (!best) return Fail(ErrorCode::kFailed, "the driver has no compute instance of that size");
  TRY(ToResult(nvml.GpuInstanceCreateComputeInstance.Get(instance, best->id)));
  return {};
}

}  // namespace

bool IsMigOn(const NvmlLibrary& nvml, Device device) {
  unsigned current = 0;
  return nvml.DeviceGetMigMode.Get(device, &current) && current != 0;
}

Result<SettingState> ReadInstances(const NvmlLibrary& nvml, Device device) {
  std::map<unsigned, MigProfile> profiles = TRY(Profiles(nvml, device));
  SettingState setting;
  for (const MigProfile& profile : profiles | std::views::values)
    setting.profiles.push_back(profile);
  std::ranges::sort(setting.profiles, {},
                    [](const MigProfile& p) { return std::tie(p.slices, p.name); });

  std::vector<std::string> names;
  for (GpuInstance instance : GpuInstances(nvml, device)) {
    names.push_back(profiles[TRY(ToResult(nvml.GpuInstanceGetInfo.Get(instance))).profile].name);
    if (const std::size_t parts = ComputeInstances(nvml, instance).size(); parts != 1)
      names.back() += fmt::format(" in {} parts", parts);
  }
  std::ranges::sort(names, std::greater());
  setting.value = names.empty() ? "none" : Join(names, ",");
  return setting;
}

Result<> CreateInstances(const NvmlLibrary& nvml, Device device, std::string_view profiles) {
  std::vector<std::pair<unsigned, MigProfile>> wanted;
  for (const auto& entry : TRY(Profiles(nvml, device)))
    wanted.insert(wanted.end(), std::ranges::count(Split(profiles, ','), entry.second.name), entry);
  // Large instances are created first, because they fit in the fewest positions.
  std::ranges::sort(wanted, std::greater(), [](const auto& entry) {
    return std::pair(entry.second.slices, entry.second.memory_bytes);
  });
  std::vector<GpuInstance> made;
  const auto make = [&](unsigned id, const MigProfile& profile) -> Result<> {
    made.push_back(TRY(ToResult(nvml.DeviceCreateGpuInstance.Get(device, id))));
    return CreateComputeInstance(nvml, made.back(), profile.slices);
  };
  for (const auto& [id, profile] : wanted) {
    const Result<> outcome = make(id, profile);
    if (outcome) continue;
    for (GpuInstance instance : made) std::ignore = Destroy(nvml, instance);
    return Fail(ErrorCode::kFailed, fmt::format("cannot create a {} instance: {}", profile.name,
                                                outcome.error().message));
  }
  return {};
}

Result<> DeleteInstances(const NvmlLibrary& nvml, Device device, std::string_view uuid) {
  if (uuid.empty()) {
    for (GpuInstance instance : GpuInstances(nvml, device)) TRY(Destroy(nvml, instance));
    return {};
  }
  Device handle = TRY(ToResult(nvml.DeviceGetHandleByUUID.Get(std::string(uuid).c_str())));
  GpuInstance instance = TRY(ToResult(nvml.DeviceGetGpuInstanceById.Get(
      device, TRY(ToResult(nvml.DeviceGetGpuInstanceId.Get(handle))))));
  const unsigned part = TRY(ToResult(nvml.DeviceGetComputeInstanceId.Get(handle)));
  TRY(ToResult(nvml.ComputeInstanceDestroy(
      TRY(ToResult(nvml.GpuInstanceGetComputeInstanceById.Get(instance, part))))));
  return ComputeInstances(nvml, instance).empty() ? Destroy(nvml, instance) : Result<>();
}

}  // namespace gpuward::probe::nvidia
