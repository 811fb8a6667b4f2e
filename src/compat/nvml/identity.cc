// Implements the NVML functions that find devices and identify them.

#include <cstdio>

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

/// The probe's names for the values of `Brand`.
constexpr auto kBrandNames =
    NameList("", "Quadro", "Tesla", "NVS", "Grid", "GeForce", "Titan", "NVIDIA vApps", "NVIDIA vPC",
             "NVIDIA vCS", "NVIDIA vWS", "NVIDIA Cloud Gaming", "Quadro RTX", "NVIDIA RTX",
             "NVIDIA", "GeForce RTX", "Titan RTX");

template <typename Wanted>
Return FindHandle(Device* handle, Wanted wanted) {
  return WithContext([&](const SnapshotForCall& call) {
    for (const ListingEntry& entry : call.listing.Entries()) {
      if (wanted(*entry.device)) return WriteOutput(handle, HandleOf(*entry.device));
      for (const gpuward_device* instance : PartitionsOf(entry.device)) {
        if (instance->reachable != 0 && wanted(*instance))
          return WriteOutput(handle, HandleOf(*instance));
      }
    }
    return Return::kNotFound;
  });
}

Return GetVersion(const char* key, char* text, unsigned size) {
  return WithContext([&](const SnapshotForCall& call) {
    const char* version = call.listing.Version(key);
    return CopyText(*version == '\0' ? "N/A" : version, text, size);
  });
}

/// Writes the text of a UUID's 16 bytes, without the "GPU-" or "MIG-" that NVML puts before it.
std::array<char, 37> UuidText(std::span<const char, 16> bytes) {
  std::array<char, 37> text{};
  char* end = text.data();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) *end++ = '-';
    end += std::snprintf(end, 3, "%02x", static_cast<unsigned char>(bytes[i]));
  }
  return text;
}

}  // namespace

Return nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return GetVersion("driver_version", text, size);
}

Return nvmlSystemGetNVMLVersion(char* text, unsigned size) {
  return GetVersion("library_version", text, size);
}

Return nvmlSystemGetCudaDriverVersion(int* version) {
  return WithContext([&](const SnapshotForCall& call) {
    unsigned char major = 0;
    unsigned char minor = 0;
    if (std::sscanf(call.listing.Version("cuda_version"), "%hhu.%hhu", &major, &minor) != 2)
      return Return::kNotSupported;
    return WriteOutput(version, major * 1000 + minor * 10);
  });
}

Return nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return nvmlSystemGetCudaDriverVersion(version);
}

Return nvmlDeviceGetCount_v2(unsigned* count) {
  return WithContext([&](const SnapshotForCall& call) {
    return WriteOutput(count, static_cast<unsigned>(call.listing.Entries().size()));
  });
}

Return nvmlDeviceGetCount(unsigned* count) { return nvmlDeviceGetCount_v2(count); }

// Callers loop from 0 to the count, so these indices have no gaps, unlike gpuward's own indices.
Return nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  return WithContext([&](const SnapshotForCall& call) {
    const auto entries = call.listing.Entries();
    return index < entries.size() ? WriteOutput(device, HandleOf(*entries[index].device))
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

Return nvmlDeviceGetHandleByPciBusId(const char* address, Device* device) {
  return nvmlDeviceGetHandleByPciBusId_v2(address, device);
}

Return nvmlDeviceGetHandleBySerial(const char* serial, Device* device) {
  if (serial == nullptr || *serial == '\0') return Return::kInvalidArgument;
  return FindHandle(device, [&](const gpuward_device& d) {
    return std::string_view(gpuward_text(&d, "serial")) == serial;
  });
}

Return nvmlDeviceGetHandleByUUIDV(const Uuid* uuid, Device* device) {
  if (const Return status = CheckVersion(uuid); status != Return::kSuccess) return status;
  if (uuid->type != kUuidAsText && uuid->type != kUuidAsBytes) return Return::kInvalidArgument;
  const std::string_view text(uuid->value.begin(), std::ranges::find(uuid->value, '\0'));
  const auto digits = UuidText(std::span(uuid->value).first<16>());
  return FindHandle(device, [&](const gpuward_device& d) {
    return uuid->type == kUuidAsText ? d.uuid == text
                                     : std::string_view(d.uuid).ends_with(digits.data());
  });
}

Return nvmlDeviceGetIndex(Device device, unsigned* index) {
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    const auto entries = call.listing.Entries();
    auto found = std::ranges::find(entries, &d, &ListingEntry::device);
    if (found != entries.end())
      return WriteOutput(index, static_cast<unsigned>(found - entries.begin()));
    const auto instances = PartitionsOf(d.parent);
    return WriteOutput(index,
                       static_cast<unsigned>(std::ranges::find(instances, &d) - instances.begin()));
  });
}

Return nvmlDeviceGetName(Device device, char* text, unsigned size) {
  return WithDevice(
      device, [&](const gpuward_device& d) { return CopyText(NameOf(d).data(), text, size); });
}

Return nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  return WithDevice(device, [&](const gpuward_device& d) { return CopyText(d.uuid, text, size); });
}

Return nvmlDeviceGetSerial(Device device, char* text, unsigned size) {
  return GetText(device, "serial", text, size);
}

Return nvmlDeviceGetVbiosVersion(Device device, char* text, unsigned size) {
  return GetText(device, "vbios_version", text, size);
}

Return nvmlDeviceGetBoardPartNumber(Device device, char* text, unsigned size) {
  return GetText(device, "board_part_number", text, size);
}

Return nvmlDeviceGetInforomImageVersion(Device device, char* text, unsigned size) {
  return GetText(device, "inforom_firmware_version", text, size);
}

Return nvmlDeviceGetInforomVersion(Device device, InforomObject object, char* text, unsigned size) {
  constexpr std::array kKeys{kInforomOemVersionKey, kInforomEccVersionKey, kInforomPowerVersionKey};
  if (object > InforomObject::kPower) return Return::kNotSupported;
  return GetText(device, kKeys[std::to_underlying(object)], text, size);
}

Return nvmlDeviceGetGspFirmwareVersion(Device device, char* text) {
  return GetText(device, kGspVersionKey, text, kGspVersionBytes);
}

Return nvmlDeviceGetBrand(Device device, Brand* brand) {
  return WithDevice(device, [&](const gpuward_device& d) {
    if (!IsNvidia(d)) return Return::kNotSupported;
    const auto* found = std::ranges::find(kBrandNames, std::string_view(gpuward_text(&d, "brand")));
    return WriteOutput(brand, found == kBrandNames.end()
                                  ? Brand::kUnknown
                                  : static_cast<Brand>(found - kBrandNames.begin()));
  });
}

Return nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  if (!major || !minor) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d) {
    const int read = std::sscanf(gpuward_text(&d, "compute_capability"), "%d.%d", major, minor);
    return read == 2 ? Return::kSuccess : Return::kNotSupported;
  });
}

Return nvmlDeviceGetMinorNumber(Device device, unsigned* minor) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return d.minor < 0 ? Return::kNotSupported : WriteOutput(minor, d.minor);
  });
}

Return nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  return WithDevice(device, [&](const gpuward_device& d) {
    const auto known = PciOf(d);
    return known ? WriteOutput(pci, *known) : Return::kNotSupported;
  });
}

Return nvmlDeviceGetPciInfoExt(Device device, PciInfoExt* out) {
  if (const Return status = CheckVersion(out); status != Return::kSuccess) return status;
  return WithDevice(device, [&](const gpuward_device& d) {
    const auto pci = PciOf(d);
    if (!pci) return Return::kNotSupported;
    *out = {out->version,          pci->domain, pci->bus, pci->device, pci->pci_device_id,
            pci->pci_subsystem_id, 0,           0,        pci->bus_id};
    return OutputWriter(d)
        .Require(Property::kPciBaseClass, &out->base_class)
        .Require(Property::kPciSubClass, &out->sub_class)
        .Status();
  });
}

Return nvmlDeviceGetPciInfo_v2(Device device, PciInfo* pci) {
  PciInfo whole{};
  return WriteOldPciInfo(nvmlDeviceGetPciInfo_v3(device, &whole), whole, pci);
}

Return nvmlDeviceGetPciInfo(Device device, PciInfo* pci) {
  return nvmlDeviceGetPciInfo_v2(device, pci);
}

}  // namespace gpuward::nvml
