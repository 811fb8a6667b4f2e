// Finding devices, and saying what they are.

#include <cstdio>

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

template <typename Wanted>
Return FindHandle(Device* handle, Wanted wanted) {
  return OnNode([&](const Call& call) {
    for (const Entry& entry : call.roll.Entries()) {
      if (wanted(*entry.device)) return Put(handle, HandleOf(*entry.device));
      for (const gpuward_device* instance : PartitionsOf(entry.device)) {
        if (instance->reachable != 0 && wanted(*instance)) return Put(handle, HandleOf(*instance));
      }
    }
    return Return::kNotFound;
  });
}

Return GiveVersion(const char* key, char* text, unsigned size) {
  return OnNode([&](const Call& call) {
    const char* version = call.roll.Version(key);
    return CopyText(*version == '\0' ? "N/A" : version, text, size);
  });
}

Return GiveText(Device device, const char* key, char* text, unsigned size) {
  return OnDevice(
      device, [&](const gpuward_device& d) { return CopyText(gpuward_text(&d, key), text, size); });
}

bool IsInstance(const gpuward_device& device, const Call& call) {
  return device.parent != nullptr && !call.roll.IsFlat();
}

template <typename Body>
Return OnInstance(Device device, Body body) {
  return OnDevice(device, [&](const gpuward_device& d, const Call& call) {
    return IsInstance(d, call) ? body(d) : Return::kNotSupported;
  });
}

}  // namespace

Return nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return GiveVersion("driver_version", text, size);
}

Return nvmlSystemGetNVMLVersion(char* text, unsigned size) {
  return GiveVersion("library_version", text, size);
}

Return nvmlSystemGetCudaDriverVersion(int* version) {
  return OnNode([&](const Call& call) {
    unsigned char major = 0;
    unsigned char minor = 0;
    if (std::sscanf(call.roll.Version("cuda_version"), "%hhu.%hhu", &major, &minor) != 2)
      return Return::kNotSupported;
    return Put(version, major * 1000 + minor * 10);
  });
}

Return nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return nvmlSystemGetCudaDriverVersion(version);
}

Return nvmlDeviceGetCount_v2(unsigned* count) {
  return OnNode([&](const Call& call) {
    return Put(count, static_cast<unsigned>(call.roll.Entries().size()));
  });
}

Return nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }

// Callers count up to the count, so unlike gpuward's own, these indices can have no gaps.
Return nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return OnNode([&](const Call& call) {
    const auto entries = call.roll.Entries();
    return index < entries.size() ? Put(device, HandleOf(*entries[index].device))
                                  : Return::kInvalidArgument;
  });
}

Return nvmlDeviceGetHandleByIndex(unsigned index, Device* device) {
  return nvmlDeviceGetHandleByIndex_v2(index, device);
}

Return nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (!uuid) return Return::kInvalidArgument;
  return FindHandle(device,
                    [&](const gpuward_device& d) { return std::string_view(d.uuid) == uuid; });
}

Return nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* device) {
  if (!address) return Return::kInvalidArgument;
  return FindHandle(device, [&](const gpuward_device& d) { return HasPciAddress(d, address); });
}

Return nvmlDeviceGetIndex(Device device, unsigned* index) {
  return OnDevice(device, [&](const gpuward_device& d, const Call& call) {
    const auto entries = call.roll.Entries();
    auto found = std::ranges::find(entries, &d, &Entry::device);
    if (found != entries.end()) return Put(index, static_cast<unsigned>(found - entries.begin()));
    const auto instances = PartitionsOf(d.parent);
    return Put(index, static_cast<unsigned>(std::ranges::find(instances, &d) - instances.begin()));
  });
}

Return nvmlDeviceGetName(Device device, char* text, unsigned size) {
  return OnDevice(device,
                  [&](const gpuward_device& d) { return CopyText(NameOf(d).data(), text, size); });
}

Return nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  return OnDevice(device, [&](const gpuward_device& d) { return CopyText(d.uuid, text, size); });
}

Return nvmlDeviceGetSerial(Device device, char* text, unsigned size) {
  return GiveText(device, "serial", text, size);
}

Return nvmlDeviceGetVbiosVersion(Device device, char* text, unsigned size) {
  return GiveText(device, "vbios_version", text, size);
}

Return nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  if (!major || !minor) return Return::kInvalidArgument;
  return OnDevice(device, [&](const gpuward_device& d) {
    const int read = std::sscanf(gpuward_text(&d, "compute_capability"), "%d.%d", major, minor);
    return read == 2 ? Return::kSuccess : Return::kNotSupported;
  });
}

Return nvmlDeviceGetMinorNumber(Device device, unsigned* minor) {
  return OnDevice(device, [&](const gpuward_device& d) {
    return d.minor < 0 ? Return::kNotSupported : Put(minor, d.minor);
  });
}

Return nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  return OnDevice(device, [&](const gpuward_device& d) {
    const auto known = PciOf(d);
    return known ? Put(pci, *known) : Return::kNotSupported;
  });
}

Return nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return OnDevice(device, [&](const gpuward_device& d) {
    if (!IsNvidia(d)) return Return::kNotSupported;
    Store(ValueOf(d, Metric::kPartitioningEnabled), pending);
    return Store(ValueOf(d, Metric::kPartitioningEnabled), current);
  });
}

Return nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return OnDevice(device, [&](const gpuward_device& d) {
    return Put(count, HasInstances(d) ? static_cast<unsigned>(d.partition_count) : 0);
  });
}

Return nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned slot, Device* instance) {
  return OnDevice(device, [&](const gpuward_device& d) {
    const bool there =
        HasInstances(d) && slot < d.partition_count && d.partitions[slot]->reachable != 0;
    return there ? Put(instance, HandleOf(*d.partitions[slot])) : Return::kNotFound;
  });
}

Return nvmlDeviceIsMigDeviceHandle(Device device, unsigned* is_mig) {
  return OnDevice(device, [&](const gpuward_device& d, const Call& call) {
    return Put(is_mig, IsInstance(d, call) ? 1 : 0);
  });
}

Return nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device instance, Device* device) {
  return OnInstance(instance,
                    [&](const gpuward_device& d) { return Put(device, HandleOf(*d.parent)); });
}

Return nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  return OnInstance(device, [&](const gpuward_device& d) { return Put(id, d.gpu_instance); });
}

Return nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  return OnInstance(device, [&](const gpuward_device& d) { return Put(id, d.compute_instance); });
}

}  // namespace gpuward::nvml
