#include "probe/nvidia/mig_controls.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/text/strings.h"

namespace gpuward::probe::nvidia {
namespace {

// Neither kinds of profile nor IDs can be listed, so each up to these is tried.
constexpr unsigned kMaxProfiles = 32;
constexpr unsigned kMaxGpuInstances = 64;
constexpr unsigned kMaxComputeInstances = 8;

/// By ID.
Result<std::map<unsigned, MigProfile>> Profiles(const Library& nvml, Device device) {
  if (!IsMigOn(nvml, device)) {
    unsigned current = 0;
    TRY(Must(nvml.DeviceGetMigMode.Get(device, &current)));
    return Fail(ErrorCode::kNotSupported, "MIG is off", "turn it on with `gpuward set --mig on`");
  }
  std::map<unsigned, MigProfile> profiles;
  for (unsigned kind = 0; kind < kMaxProfiles; ++kind) {
    GpuInstanceProfile info{};
    info.version = VersionWord<GpuInstanceProfile>(2);
    const Return status = nvml.DeviceGetGpuInstanceProfileInfoV(device, kind, &info);
    if (status == Return::kNotSupported || status == Return::kInvalidArgument) continue;
    TRY(Must(status));
    info.name.back() = '\0';
    std::string_view name = info.name.data();
    if (name.starts_with("MIG ")) name.remove_prefix(4);
    profiles[info.id] = {Lower(name),
                         static_cast<int>(info.slices),
                         static_cast<double>(info.memory_mebibytes << 20),
                         static_cast<int>(info.multiprocessors),
                         static_cast<int>(info.most),
                         static_cast<int>(TRY(Must(
                             nvml.DeviceGetGpuInstanceRemainingCapacity.Get(device, info.id))))};
  }
  return profiles;
}

/// What `by_id` finds in `parent`, of the IDs below `most`.
template <typename Instance>
std::vector<Instance> Found(const auto& by_id, auto parent, unsigned most) {
  std::vector<Instance> all;
  for (unsigned id = 0; id < most; ++id) {
    if (const auto instance = by_id.Get(parent, id)) all.push_back(*instance);
  }
  return all;
}

std::vector<GpuInstance> GpuInstances(const Library& nvml, Device device) {
  return Found<GpuInstance>(nvml.DeviceGetGpuInstanceById, device, kMaxGpuInstances);
}

std::vector<ComputeInstance> ComputeInstances(const Library& nvml, GpuInstance instance) {
  return Found<ComputeInstance>(nvml.GpuInstanceGetComputeInstanceById, instance,
                                kMaxComputeInstances);
}

Result<> Destroy(const Library& nvml, GpuInstance instance) {
  for (ComputeInstance part : ComputeInstances(nvml, instance))
    TRY(Must(nvml.ComputeInstanceDestroy(part)));
  return Must(nvml.GpuInstanceDestroy(instance));
}

// Several profiles can have all of its slices, and not all of those have all of its
// multiprocessors.
Result<> Fill(const Library& nvml, GpuInstance instance, int slices) {
  std::optional<ComputeInstanceProfile> best;
  for (unsigned kind = 0; kind < kMaxProfiles; ++kind) {
    const auto info =
        nvml.GpuInstanceGetComputeInstanceProfileInfo.Get(instance, kind, kSharedEngines);
    if (!info || static_cast<int>(info->slices) != slices) continue;
    if (!best || info->multiprocessors > best->multiprocessors) best = *info;
  }
  if (!best) return Fail(ErrorCode::kFailed, "the driver has no compute instance of that size");
  TRY(Must(nvml.GpuInstanceCreateComputeInstance.Get(instance, best->id)));
  return {};
}

}  // namespace

bool IsMigOn(const Library& nvml, Device device) {
  unsigned current = 0;
  return nvml.DeviceGetMigMode.Get(device, &current) && current != 0;
}

Result<SettingState> ReadInstances(const Library& nvml, Device device) {
  std::map<unsigned, MigProfile> profiles = TRY(Profiles(nvml, device));
  SettingState setting;
  for (const MigProfile& profile : profiles | std::views::values)
    setting.profiles.push_back(profile);
  std::ranges::sort(setting.profiles, {},
                    [](const MigProfile& p) { return std::tie(p.slices, p.name); });

  std::vector<std::string> names;
  for (GpuInstance instance : GpuInstances(nvml, device)) {
    names.push_back(profiles[TRY(Must(nvml.GpuInstanceGetInfo.Get(instance))).profile].name);
    if (const std::size_t parts = ComputeInstances(nvml, instance).size(); parts != 1)
      names.back() += fmt::format(" in {} parts", parts);
  }
  std::ranges::sort(names, std::greater());
  setting.value = names.empty() ? "none" : Join(names, ",");
  return setting;
}

Result<> CreateInstances(const Library& nvml, Device device, std::string_view profiles) {
  std::vector<std::pair<unsigned, MigProfile>> wanted;
  for (const auto& entry : TRY(Profiles(nvml, device)))
    wanted.insert(wanted.end(), std::ranges::count(Split(profiles, ','), entry.second.name), entry);
  // The large ones have the fewest places where they fit.
  std::ranges::sort(wanted, std::greater(), [](const auto& entry) {
    return std::pair(entry.second.slices, entry.second.memory_bytes);
  });
  std::vector<GpuInstance> made;
  const auto make = [&](unsigned id, const MigProfile& profile) -> Result<> {
    made.push_back(TRY(Must(nvml.DeviceCreateGpuInstance.Get(device, id))));
    return Fill(nvml, made.back(), profile.slices);
  };
  for (const auto& [id, profile] : wanted) {
    const Result<> outcome = make(id, profile);
    if (outcome) continue;
    for (GpuInstance instance : made) std::ignore = Destroy(nvml, instance);
    return Fail(ErrorCode::kFailed,
                fmt::format("cannot make a {}: {}", profile.name, outcome.error().message));
  }
  return {};
}

Result<> DeleteInstances(const Library& nvml, Device device, std::string_view uuid) {
  if (uuid.empty()) {
    for (GpuInstance instance : GpuInstances(nvml, device)) TRY(Destroy(nvml, instance));
    return {};
  }
  Device handle = TRY(Must(nvml.DeviceGetHandleByUUID.Get(std::string(uuid).c_str())));
  GpuInstance instance = TRY(Must(nvml.DeviceGetGpuInstanceById.Get(
      device, TRY(Must(nvml.DeviceGetGpuInstanceId.Get(handle))))));
  const unsigned part = TRY(Must(nvml.DeviceGetComputeInstanceId.Get(handle)));
  TRY(Must(nvml.ComputeInstanceDestroy(
      TRY(Must(nvml.GpuInstanceGetComputeInstanceById.Get(instance, part))))));
  return ComputeInstances(nvml, instance).empty() ? Destroy(nvml, instance) : Result<>();
}

}  // namespace gpuward::probe::nvidia
