// The stand-in NVML's functions that change settings, and that create and destroy MIG instances.

#include <cstdlib>

#include <fmt/core.h>

#include "sim/nvidia/entry.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

struct InstanceProfile {
  unsigned id;
  unsigned slices;
  unsigned eighths;  // The share of the GPU's memory, in eighths.
};

// The index is NVML's number for the kind of profile, as on an A100 or an H100.
constexpr auto kProfiles =
    std::to_array<InstanceProfile>({{19, 1, 1}, {14, 2, 2}, {9, 3, 4}, {5, 4, 4}, {0, 7, 8}});

Return Set(NvmlCall call, Device device, ValueKey key,
           const std::function<Return(const CallTarget&)>& body) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    if (t.gpu[key].status != Return::kSuccess) return t.gpu[key].status;
    t.gpu.SaveIntegrals(t.now);
    return body(t);
  });
}

Return SetConstant(SimGpu& gpu, ValueKey key, double value) {
  gpu[key].idle = gpu[key].busy = value;
  return Return::kSuccess;
}

bool IsBusy(const CallTarget& t, int mig_slot = -1) {
  return std::ranges::any_of(t.gpu.ProcessSlots(), [&](const SimProcess& process) {
    return process.RunsAt(t.now) && (mig_slot < 0 || process.mig_slot == mig_slot);
  });
}

const InstanceProfile* ProfileOf(const SimMigInstance& instance) {
  const std::string_view name = instance.profile.View();
  const auto slices = static_cast<unsigned>(name[name.find("g.") - 1] - '0');
  const auto* found = std::ranges::find(kProfiles, slices, &InstanceProfile::slices);
  return found == kProfiles.end() ? kProfiles.begin() : found;
}

unsigned Gigabytes(const SimGpu& gpu, const InstanceProfile& profile) {
  return static_cast<unsigned>(std::lround(gpu["memory_total_bytes"].idle / 0x1p30 / 8)) *
         profile.eighths;
}

std::string NameOf(const SimGpu& gpu, const InstanceProfile& profile) {
  return fmt::format("{}g.{}gb", profile.slices, Gigabytes(gpu, profile));
}

/// Returns the first slot of the GPU instance, or -1.
int SlotOf(const SimGpu& gpu, unsigned id) {
  const auto* found = std::ranges::find_if(
      gpu.mig, [&](const SimMigInstance& m) { return m.IsTaken() && m.gpu_instance == id; });
  return found == gpu.mig.end() ? -1 : static_cast<int>(found - gpu.mig.begin());
}

/// Returns the GPU instance's first eighth of the memory. The larger instances come first.
unsigned PlacementOf(const SimGpu& gpu, const SimMigInstance& instance) {
  const auto rank = [](const SimMigInstance& of) {
    return std::pair(8 - ProfileOf(of)->eighths, of.gpu_instance);
  };
  unsigned start = 0;
  for (int slot = 0; const SimMigInstance& other : gpu.mig) {
    if (SlotOf(gpu, other.gpu_instance) == slot++ && rank(other) < rank(instance))
      start += ProfileOf(other)->eighths;
  }
  return start;
}

unsigned RoomFor(const SimGpu& gpu, const InstanceProfile& profile) {
  int slices = kMigSlots;
  int eighths = 8;
  for (int slot = 0; const SimMigInstance& instance : gpu.mig) {
    if (SlotOf(gpu, instance.gpu_instance) != slot++) continue;
    slices -= static_cast<int>(ProfileOf(instance)->slices);
    eighths -= static_cast<int>(ProfileOf(instance)->eighths);
  }
  return std::min(std::max(slices, 0) / profile.slices, std::max(eighths, 0) / profile.eighths);
}

Return OnProfile(NvmlCall call, Device device, unsigned id,
                 const std::function<Return(const CallTarget&, const InstanceProfile&)>& body) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    const auto* profile = std::ranges::find(kProfiles, id, &InstanceProfile::id);
    return t.MigIsOn() && profile != kProfiles.end() ? body(t, *profile) : Return::kNotSupported;
  });
}

/// An instance uses its slot's handle. A GPU instance's slot may have no MIG device.
template <typename Handle>
Return ReturnHandle(const CallTarget& t, int slot, Handle* out) {
  if (slot < 0) return Return::kNotFound;
  *out = reinterpret_cast<Handle>(HandleOf(t.state, t.gpu, slot));
  return Return::kSuccess;
}

Return OnSlot(NvmlCall call, void* handle,
              const std::function<Return(const CallTarget&, SimMigInstance&)>& body) {
  SimGpu* gpu = OwnState() ? GpuOf(*OwnState(), static_cast<Device>(handle)) : nullptr;
  if (!gpu) return Return::kInvalidArgument;
  Device whole = HandleOf(*OwnState(), *gpu);
  const auto slot =
      static_cast<int>(static_cast<char*>(handle) - reinterpret_cast<char*>(whole)) - 1;
  return OnGpu(call, whole, [&](const CallTarget& t) {
    if (slot < 0 || !gpu->mig[slot].IsTaken()) return Return::kInvalidArgument;
    return body({t.state, t.gpu, slot, t.now}, gpu->mig[slot]);
  });
}

}  // namespace

Return nvmlDeviceSetComputeMode(Device device, ComputeMode mode) {
  return Set(NvmlCall::kDeviceSetComputeMode, device, "compute_mode", [&](const CallTarget& t) {
    if (mode == ComputeMode::kExclusiveThread || t.MigIsOn()) return Return::kNotSupported;
    return SetConstant(t.gpu, "compute_mode", static_cast<unsigned>(mode));
  });
}

Return nvmlDeviceSetPersistenceMode(Device device, Enabled mode) {
  return Set(NvmlCall::kDeviceSetPersistenceMode, device, "persistence_enabled",
             [&](const CallTarget& t) {
               return SetConstant(t.gpu, "persistence_enabled", static_cast<unsigned>(mode));
             });
}

Return nvmlDeviceGetPowerManagementLimitConstraints(Device device, unsigned* min, unsigned* max) {
  return Set(NvmlCall::kDeviceGetPowerManagementLimitConstraints, device, "power_limit_watts",
             [&](const CallTarget& t) {
               CallTarget::Store(Return::kSuccess, t.gpu.MinWatts() * 1000, min);
               return CallTarget::Store(Return::kSuccess, t.gpu.DefaultWatts() * 1000, max);
             });
}

Return nvmlDeviceGetPowerManagementDefaultLimit(Device device, unsigned* limit) {
  return Set(NvmlCall::kDeviceGetPowerManagementDefaultLimit, device, "power_limit_watts",
             [&](const CallTarget& t) {
               return CallTarget::Store(Return::kSuccess, t.gpu.DefaultWatts() * 1000, limit);
             });
}

Return nvmlDeviceSetPowerManagementLimit(Device device, unsigned limit) {
  return Set(NvmlCall::kDeviceSetPowerManagementLimit, device, "power_limit_watts",
             [&](const CallTarget& t) {
               const double watts = limit / 1000.0;
               if (watts < t.gpu.MinWatts() || watts > t.gpu.DefaultWatts())
                 return Return::kInvalidArgument;
               return SetConstant(t.gpu, "power_limit_watts", watts);
             });
}

Return nvmlDeviceSetGpuLockedClocks(Device device, unsigned low, unsigned high) {
  return Set(NvmlCall::kDeviceSetGpuLockedClocks, device, "core_clock_hertz",
             [&](const CallTarget& t) {
               if (low > high) return Return::kInvalidArgument;
               t.gpu.locked_megahertz = {static_cast<double>(low), static_cast<double>(high)};
               return Return::kSuccess;
             });
}

Return nvmlDeviceResetGpuLockedClocks(Device device) {
  return Set(NvmlCall::kDeviceResetGpuLockedClocks, device, "core_clock_hertz",
             [&](const CallTarget& t) {
               t.gpu.locked_megahertz = {};
               return Return::kSuccess;
             });
}

Return nvmlDeviceSetEccMode(Device device, Enabled mode) {
  return Set(NvmlCall::kDeviceSetEccMode, device, "ecc_enabled", [&](const CallTarget& t) {
    t.gpu.pending_ecc = static_cast<int>(mode);
    return Return::kSuccess;
  });
}

Return nvmlDeviceClearEccErrorCounts(Device device, EccCounter counter) {
  return Set(NvmlCall::kDeviceClearEccErrorCounts, device, "ecc_enabled", [&](const CallTarget& t) {
    if (t.gpu["ecc_enabled"].idle == 0) return Return::kNotSupported;
    const bool aggregate = counter == EccCounter::kAggregate;
    SetConstant(t.gpu,
                aggregate ? ValueKey("ecc_corrected_aggregate_errors")
                          : ValueKey("ecc_corrected_volatile_errors"),
                0);
    return SetConstant(t.gpu,
                       aggregate ? ValueKey("ecc_uncorrected_aggregate_errors")
                                 : ValueKey("ecc_uncorrected_volatile_errors"),
                       0);
  });
}

Return nvmlDeviceSetMigMode(Device device, unsigned mode, Return* activation) {
  return Set(NvmlCall::kDeviceSetMigMode, device, "partitioning_enabled", [&](const CallTarget& t) {
    if (mode == 0 && std::ranges::any_of(t.gpu.mig, &SimMigInstance::IsTaken))
      return Return::kInUse;
    const bool blocked = IsBusy(t) || OthersHoldNvml(OwnDirectory());
    *activation = blocked ? Return::kInUse : Return::kSuccess;
    t.gpu.pending_mig = blocked ? static_cast<int>(mode) : -1;
    return blocked ? Return::kSuccess : SetConstant(t.gpu, "partitioning_enabled", mode);
  });
}

Return nvmlDeviceGetGpuInstanceProfileInfoV(Device device, unsigned kind,
                                            GpuInstanceProfile* info) {
  if (info->version != VersionWord<GpuInstanceProfile>(2)) return Return::kInvalidArgument;
  const unsigned id = kind < kProfiles.size() ? kProfiles[kind].id : ~0U;
  return OnProfile(NvmlCall::kDeviceGetGpuInstanceProfileInfoV, device, id,
                   [&](const CallTarget& t, const InstanceProfile& profile) {
                     *info = {info->version,
                              id,
                              0,
                              profile.slices,
                              std::min<unsigned>(kMigSlots / profile.slices, 8 / profile.eighths),
                              14 * profile.slices,
                              {},
                              Gigabytes(t.gpu, profile) * 1024ULL - 256,
                              {}};
                     return CopyText("MIG " + NameOf(t.gpu, profile), info->name.data(),
                                     kTextBufferBytes);
                   });
}

Return nvmlDeviceGetGpuInstanceRemainingCapacity(Device device, unsigned id, unsigned* count) {
  return OnProfile(NvmlCall::kDeviceGetGpuInstanceRemainingCapacity, device, id,
                   [&](const CallTarget& t, const InstanceProfile& profile) {
                     return CallTarget::Store(Return::kSuccess, RoomFor(t.gpu, profile), count);
                   });
}

Return nvmlDeviceCreateGpuInstance(Device device, unsigned id, GpuInstance* made) {
  return OnProfile(NvmlCall::kDeviceCreateGpuInstance, device, id,
                   [&](const CallTarget& t, const InstanceProfile& profile) {
                     auto* instance = std::ranges::find_if_not(t.gpu.mig, &SimMigInstance::IsTaken);
                     if (RoomFor(t.gpu, profile) == 0 || instance == t.gpu.mig.end())
                       return Return::kInsufficientResources;
                     for (instance->gpu_instance = 1; SlotOf(t.gpu, instance->gpu_instance) >= 0;)
                       ++instance->gpu_instance;
                     instance->memory = (Gigabytes(t.gpu, profile) * 1024ULL - 256) << 20;
                     instance->profile.Set(NameOf(t.gpu, profile));
                     instance->lacks_compute_instance = true;
                     return ReturnHandle(t, static_cast<int>(instance - t.gpu.mig.begin()), made);
                   });
}

Return nvmlDeviceGetGpuInstanceById(Device device, unsigned id, GpuInstance* found) {
  return OnGpu(NvmlCall::kDeviceGetGpuInstanceById, device,
               [&](const CallTarget& t) { return ReturnHandle(t, SlotOf(t.gpu, id), found); });
}

Return nvmlGpuInstanceGetInfo(GpuInstance handle, GpuInstanceInfo* info) {
  return OnSlot(NvmlCall::kGpuInstanceGetInfo, handle,
                [&](const CallTarget& t, SimMigInstance& instance) {
                  *info = {HandleOf(t.state, t.gpu),
                           instance.gpu_instance,
                           ProfileOf(instance)->id,
                           {PlacementOf(t.gpu, instance), ProfileOf(instance)->eighths}};
                  return Return::kSuccess;
                });
}

Return nvmlGpuInstanceDestroy(GpuInstance handle) {
  return OnSlot(NvmlCall::kGpuInstanceDestroy, handle,
                [&](const CallTarget& t, SimMigInstance& instance) {
                  const auto within = [&](const SimMigInstance& other) {
                    return other.gpu_instance == instance.gpu_instance;
                  };
                  if (std::ranges::any_of(
                          t.gpu.mig, [&](auto& other) { return other.exists && within(other); }))
                    return Return::kInUse;
                  for (SimMigInstance& other : t.gpu.mig)
                    other.lacks_compute_instance = other.lacks_compute_instance && !within(other);
                  return Return::kSuccess;
                });
}

Return nvmlGpuInstanceGetComputeInstanceProfileInfo(GpuInstance handle, unsigned kind, unsigned,
                                                    ComputeInstanceProfile* info) {
  return OnSlot(
      NvmlCall::kGpuInstanceGetComputeInstanceProfileInfo, handle,
      [&](const CallTarget&, SimMigInstance& instance) {
        if (kind >= kProfiles.size() || kProfiles[kind].slices > ProfileOf(instance)->slices)
          return Return::kNotSupported;
        *info = {kind, kProfiles[kind].slices, 1, 14 * kProfiles[kind].slices, {}};
        return Return::kSuccess;
      });
}

// The stand-in supports only a compute instance that fills its GPU instance.
Return nvmlGpuInstanceCreateComputeInstance(GpuInstance handle, unsigned id,
                                            ComputeInstance* made) {
  return OnSlot(NvmlCall::kGpuInstanceCreateComputeInstance, handle,
                [&](const CallTarget& t, SimMigInstance& instance) {
                  if (id >= kProfiles.size() || &kProfiles[id] != ProfileOf(instance))
                    return Return::kNotSupported;
                  if (instance.exists) return Return::kInsufficientResources;
                  instance.compute_instance = 0;
                  instance.uuid.Set(t.gpu.NextMigUuid());
                  instance.exists = true;
                  instance.lacks_compute_instance = false;
                  return ReturnHandle(t, t.mig_slot, made);
                });
}

Return nvmlGpuInstanceGetComputeInstanceById(GpuInstance handle, unsigned id,
                                             ComputeInstance* found) {
  return OnSlot(
      NvmlCall::kGpuInstanceGetComputeInstanceById, handle,
      [&](const CallTarget& t, SimMigInstance& instance) {
        const auto* part = std::ranges::find_if(t.gpu.mig, [&](const SimMigInstance& other) {
          return other.exists && other.gpu_instance == instance.gpu_instance &&
                 other.compute_instance == id;
        });
        return ReturnHandle(
            t, part == t.gpu.mig.end() ? -1 : static_cast<int>(part - t.gpu.mig.begin()), found);
      });
}

Return nvmlComputeInstanceDestroy(ComputeInstance handle) {
  return OnSlot(NvmlCall::kComputeInstanceDestroy, handle,
                [&](const CallTarget& t, SimMigInstance& instance) {
                  if (IsBusy(t, t.mig_slot)) return Return::kInUse;
                  instance.lacks_compute_instance = true;
                  instance.exists = false;
                  return Return::kSuccess;
                });
}

}  // namespace gpuward::nvml
