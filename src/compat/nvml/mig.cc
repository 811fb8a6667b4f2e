// Implements the NVML functions that describe MIG instances.

#include <cstring>

#include "compat/nvml/front.h"
#include "library/list_parsing.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

bool IsInstance(const gpuward_device& device, const SnapshotForCall& call) {
  return device.parent != nullptr && !call.listing.IsFlat();
}

template <typename Body>
Return WithMigInstance(Device device, Body body) {
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    return IsInstance(d, call) ? body(d) : Return::kNotSupported;
  });
}

/// Returns whether the instance has an attribute of this name that is a number.
bool ReadAttribute(const gpuward_device& instance, const char* key, unsigned& out) {
  const int number = library::LeadingNumber(gpuward_text(&instance, key));
  if (number >= 0) out = number;
  return number >= 0;
}

/// A GPU instance has the handle of the first of its compute instances that the caller can reach.
/// This returns null if there is none.
GpuInstance GpuInstanceHandle(const gpuward_device& gpu, unsigned id) {
  for (const gpuward_device* instance : PartitionsOf(&gpu)) {
    if (instance->reachable != 0 && std::cmp_equal(instance->gpu_instance, id))
      return reinterpret_cast<GpuInstance>(HandleOf(*instance));
  }
  return nullptr;
}

bool HasMigMode(const gpuward_device& gpu) {
  return IsNvidia(gpu) && ValueOf(gpu, Metric::kPartitioningEnabled).value == 1;
}

}  // namespace

Return nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  const Return status = WithDevice(device, [](const gpuward_device& d) {
    return IsNvidia(d) ? Return::kSuccess : Return::kNotSupported;
  });
  if (status != Return::kSuccess) return status;
  return GetMode(device, Metric::kPartitioningEnabled, current, Metric::kPendingPartitioningEnabled,
                 pending);
}

Return nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return WriteOutput(count, HasMigInstances(d) ? static_cast<unsigned>(d.partition_count) : 0);
  });
}

Return nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned slot, Device* instance) {
  return WithDevice(device, [&](const gpuward_device& d) {
    const bool exists =
        HasMigInstances(d) && slot < d.partition_count && d.partitions[slot]->reachable != 0;
    return exists ? WriteOutput(instance, HandleOf(*d.partitions[slot])) : Return::kNotFound;
  });
}

Return nvmlDeviceIsMigDeviceHandle(Device device, unsigned* is_mig) {
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    return WriteOutput(is_mig, IsInstance(d, call) ? 1 : 0);
  });
}

Return nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device instance, Device* device) {
  return WithMigInstance(
      instance, [&](const gpuward_device& d) { return WriteOutput(device, HandleOf(*d.parent)); });
}

Return nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  return WithMigInstance(device,
                         [&](const gpuward_device& d) { return WriteOutput(id, d.gpu_instance); });
}

Return nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  return WithMigInstance(
      device, [&](const gpuward_device& d) { return WriteOutput(id, d.compute_instance); });
}

Return nvmlDeviceGetAttributes_v2(Device device, DeviceAttributes* out) {
  return WithMigInstance(device, [&](const gpuward_device& d) {
    DeviceAttributes size{};
    bool is_known = ReadAttribute(d, kMultiprocessorsKey, size.multiprocessors);
    for (std::size_t i = 0; i < kSharedEngineKeys.size(); ++i)
      is_known = is_known && ReadAttribute(d, kSharedEngineKeys[i], size.shared_engines[i]);
    if (!is_known) return Return::kNotSupported;
    size.compute_instance_slices = std::max(library::LeadingNumber(d.profile), 0);
    size.gpu_instance_slices = std::max(library::LeadingNumber(GpuInstanceProfileOf(d)), 0);
    const Return status =
        WriteReading(ValueOf(d, Metric::kMemoryTotal), &size.memory_mebibytes, kKibi * kKibi);
    return status == Return::kSuccess ? WriteOutput(out, size) : status;
  });
}

// The first version of the struct ends after the engines.
Return nvmlDeviceGetAttributes(Device device, DeviceAttributes* out) {
  if (!out) return Return::kInvalidArgument;
  DeviceAttributes whole{};
  const Return status = nvmlDeviceGetAttributes_v2(device, &whole);
  if (status == Return::kSuccess)
    std::memcpy(out, &whole, offsetof(DeviceAttributes, gpu_instance_slices));
  return status;
}

Return nvmlDeviceGetGpuInstanceById(Device device, unsigned id, GpuInstance* out) {
  return WithDevice(device, [&](const gpuward_device& d) {
    if (!HasMigMode(d)) return Return::kNotSupported;
    auto* const handle = GpuInstanceHandle(d, id);
    return handle ? WriteOutput(out, handle) : Return::kNotFound;
  });
}

Return nvmlGpuInstanceGetInfo(GpuInstance instance, GpuInstanceInfo* out) {
  return WithMigInstance(reinterpret_cast<Device>(instance), [&](const gpuward_device& d) {
    GpuInstanceInfo info{HandleOf(*d.parent), static_cast<unsigned>(d.gpu_instance), 0, {}};
    const bool is_known = ReadAttribute(d, kProfileIdKey, info.profile) &&
                          ReadAttribute(d, kPlacementStartKey, info.placement[0]) &&
                          ReadAttribute(d, kPlacementSizeKey, info.placement[1]);
    return is_known ? WriteOutput(out, info) : Return::kNoPermission;
  });
}

}  // namespace gpuward::nvml
