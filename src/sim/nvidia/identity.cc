// The stand-in NVML's functions that report a GPU's identity, topology and MIG instances.

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include "sim/nvidia/entry.h"
#include "sim/nvidia/links.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

constexpr unsigned kCpusInNode = 48;

template <typename T>
Return Put(T* out, T value) {
  *out = value;
  return Return::kSuccess;
}

PciInfo PciOf(unsigned domain, unsigned bus, unsigned device, unsigned id) {
  PciInfo pci{{}, domain, bus, device, id, 0, {}};
  std::snprintf(pci.bus_id.data(), pci.bus_id.size(), "%08X:%02X:%02X.0", domain, bus, device);
  std::snprintf(pci.bus_id_legacy.data(), pci.bus_id_legacy.size(), "%04X:%02X:%02X.0", domain, bus,
                device);
  return pci;
}

PciInfo PciOf(const SimGpu& gpu) {
  PciInfo pci = PciOf(gpu.pci_domain, gpu.pci_bus, gpu.pci_device, gpu.pci_id);
  pci.pci_subsystem_id = static_cast<unsigned>(std::min(gpu["pci_subsystem_id"].idle, 0x1p32 - 1));
  return pci;
}

bool IsGeForce(const SimGpu& gpu) { return gpu.name.View().contains("GeForce"); }

Return CudaVersion(NvmlCall call, int* version) {
  return OnDriver(call, [&](SimState& state) {
    return Put(version, DriverBranch(state) < 580 ? 11000 : 13010);
  });
}

Return SetBits(std::span<unsigned long> mask, unsigned first, unsigned count) {
  std::ranges::fill(mask, 0);
  for (unsigned bit = first; bit < first + count && bit / 64 < mask.size(); ++bit) {
    mask[bit / 64] |= 1UL << bit % 64;
  }
  return Return::kSuccess;
}

Return OnLink(NvmlCall call, Device device, unsigned link,
              const std::function<Return(const CallTarget&)>& body) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    const Return status = StatusOfLink(t, link);
    return status == Return::kSuccess ? body(t) : status;
  });
}

Return OnMig(NvmlCall call, Device device,
             const std::function<Return(const SimMigInstance&)>& body) {
  return OnDevice(call, device, [&](const CallTarget& t) {
    return t.mig_slot < 0 ? Return::kNotSupported : body(t.gpu.mig[t.mig_slot]);
  });
}

}  // namespace

Return nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return OnDriver(NvmlCall::kSystemGetDriverVersion, [&](SimState& state) {
    return CopyText(state.driver_version.View(), text, size);
  });
}

Return nvmlSystemGetNVMLVersion(char* text, unsigned size) {
  return OnDriver(NvmlCall::kSystemGetNVMLVersion, [&](SimState& state) {
    return CopyText(
        (DriverBranch(state) < 580 ? "11." : "13.") + std::string(state.driver_version.View()),
        text, size);
  });
}

Return nvmlSystemGetCudaDriverVersion(int* version) {
  return CudaVersion(NvmlCall::kSystemGetCudaDriverVersion, version);
}

Return nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return CudaVersion(NvmlCall::kSystemGetCudaDriverVersion_v2, version);
}

Return nvmlDeviceGetName(Device device, char* text, unsigned size) {
  return OnDevice(NvmlCall::kDeviceGetName, device, [&](const CallTarget& t) {
    std::string name(t.gpu.name.View());
    if (t.mig_slot >= 0 && DriverBranch(t.state) >= 460)
      name.append(" MIG ").append(t.gpu.mig[t.mig_slot].profile.View());
    return CopyText(name, text, size);
  });
}

Return nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  return OnDevice(NvmlCall::kDeviceGetUUID, device, [&](const CallTarget& t) {
    const std::string_view uuid = (t.mig_slot < 0 ? t.gpu.uuid : t.gpu.mig[t.mig_slot].uuid).View();
    return uuid.empty() ? Return::kNotSupported : CopyText(uuid, text, size);
  });
}

Return nvmlDeviceGetSerial(Device device, char* text, unsigned size) {
  const auto serial = [](const CallTarget& t) {
    return std::string(t.gpu.TextOr(SimText::kSerial, IsGeForce(t.gpu) ? "" : t.gpu.serial.View()));
  };
  return ReturnText(NvmlCall::kDeviceGetSerial, device, serial, text, size);
}

Return nvmlDeviceGetVbiosVersion(Device device, char* text, unsigned size) {
  const auto version = [](const CallTarget& t) {
    const double revision = t.gpu.Has("vbios_revision") ? t.gpu["vbios_revision"].idle : 1;
    return std::string(
        t.gpu.TextOr(SimText::kVbios, fmt::format("00.00.00.00.{:02.0f}", revision)));
  };
  return ReturnText(NvmlCall::kDeviceGetVbiosVersion, device, version, text, size);
}

Return nvmlDeviceGetBoardPartNumber(Device device, char* text, unsigned size) {
  const auto number = [](const CallTarget& t) {
    return std::string(
        t.gpu.TextOr(SimText::kBoardPartNumber, IsGeForce(t.gpu) ? "" : "000-00000-0000-001"));
  };
  return ReturnText(NvmlCall::kDeviceGetBoardPartNumber, device, number, text, size);
}

Return nvmlDeviceGetInforomImageVersion(Device device, char* text, unsigned size) {
  const auto version = [](const CallTarget& t) {
    return std::string(t.gpu.TextOr(SimText::kInforomImage, "0000.0000.00.01"));
  };
  return ReturnText(NvmlCall::kDeviceGetInforomImageVersion, device, version, text, size);
}

Return nvmlDeviceGetBrand(Device device, Brand* brand) {
  return OnGpu(NvmlCall::kDeviceGetBrand, device, [&](const CallTarget& t) {
    if (t.gpu.Has("brand_code")) return t.ReturnValue("brand_code", brand);
    if (IsGeForce(t.gpu)) return Put(brand, Brand::kGeForce);
    return Put(brand, t.gpu.name.View().contains("Tesla") ? Brand::kTesla : Brand::kNvidia);
  });
}

Return nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  return OnGpu(NvmlCall::kDeviceGetCudaComputeCapability, device, [&](const CallTarget& t) {
    *major = static_cast<int>(t.gpu.compute_capability / 10);
    return Put(minor, static_cast<int>(t.gpu.compute_capability % 10));
  });
}

Return nvmlDeviceGetMinorNumber(Device device, unsigned* minor) {
  return OnGpu(NvmlCall::kDeviceGetMinorNumber, device,
               [&](const CallTarget& t) { return Put(minor, t.gpu.minor); });
}

Return nvmlDeviceGetIndex(Device device, unsigned* index) {
  return OnGpu(NvmlCall::kDeviceGetIndex, device, [&](const CallTarget& t) {
    return Put(index, static_cast<unsigned>(std::ranges::find(ListedGpus(), &t.gpu) -
                                            ListedGpus().begin()));
  });
}

Return nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  return OnGpu(NvmlCall::kDeviceGetPciInfo_v3, device,
               [&](const CallTarget& t) { return Put(pci, PciOf(t.gpu)); });
}

Return nvmlDeviceGetPciInfoExt(Device device, PciInfoExt* info) {
  if (info->version != VersionWord<PciInfoExt>(1)) return Return::kArgumentVersionMismatch;
  return OnGpu(NvmlCall::kDeviceGetPciInfoExt, device, [&](const CallTarget& t) {
    const PciInfo pci = PciOf(t.gpu);
    *info = {info->version,        pci.domain, pci.bus, pci.device, pci.pci_device_id,
             pci.pci_subsystem_id, 0,          0,       pci.bus_id};
    // Class 3 is for display controllers, of which subclass 2 has no outputs.
    t.ReturnValueOr("pci_sub_class", IsGeForce(t.gpu) ? 0 : 2, &info->sub_class);
    return t.ReturnValueOr("pci_base_class", 3, &info->base_class);
  });
}

Return nvmlDeviceGetCpuAffinity(Device device, unsigned words, unsigned long* mask) {
  return OnGpu(NvmlCall::kDeviceGetCpuAffinity, device, [&](const CallTarget& t) {
    return SetBits({mask, words}, t.gpu.numa_node * kCpusInNode, kCpusInNode);
  });
}

Return nvmlDeviceGetMemoryAffinity(Device device, unsigned words, unsigned long* mask, unsigned) {
  return OnGpu(NvmlCall::kDeviceGetMemoryAffinity, device,
               [&](const CallTarget& t) { return SetBits({mask, words}, t.gpu.numa_node, 1); });
}

Return nvmlDeviceGetTopologyCommonAncestor(Device device, Device other, TopologyLevel* level) {
  return OnGpu(NvmlCall::kDeviceGetTopologyCommonAncestor, device, [&](const CallTarget& t) {
    const SimGpu* peer = GpuOf(t.state, other);
    if (!peer) return Return::kInvalidArgument;
    if (peer->numa_node != t.gpu.numa_node) return Put(level, TopologyLevel::kSystem);
    return Put(level, peer->pcie_switch == t.gpu.pcie_switch ? TopologyLevel::kSingle
                                                             : TopologyLevel::kNode);
  });
}

Return nvmlDeviceGetNvLinkState(Device device, unsigned link, Enabled* up) {
  return OnLink(NvmlCall::kDeviceGetNvLinkState, device, link, [&](const CallTarget& t) {
    return Put(up, link < t.gpu["active_links"].idle ? Enabled::kYes : Enabled::kNo);
  });
}

Return nvmlDeviceGetNvLinkVersion(Device device, unsigned link, unsigned* version) {
  return OnLink(NvmlCall::kDeviceGetNvLinkVersion, device, link,
                [&](const CallTarget& t) { return t.ReturnValue("link_version_code", version); });
}

Return nvmlDeviceGetNvLinkRemotePciInfo_v2(Device device, unsigned link, PciInfo* pci) {
  return OnLink(NvmlCall::kDeviceGetNvLinkRemotePciInfo_v2, device, link, [&](const CallTarget& t) {
    return Put(pci, t.gpu.link_peer < 0 ? PciOf(0, 5 + link % 4, 0, 0x1af110de)
                                        : PciOf(t.state.gpus[t.gpu.link_peer]));
  });
}

Return nvmlDeviceGetNvLinkRemoteDeviceType(Device device, unsigned link, LinkPeer* peer) {
  return OnLink(NvmlCall::kDeviceGetNvLinkRemoteDeviceType, device, link, [&](const CallTarget& t) {
    return Put(peer, t.gpu.link_peer < 0 ? LinkPeer::kSwitch : LinkPeer::kGpu);
  });
}

Return nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  return OnGpu(NvmlCall::kDeviceGetMigMode, device, [&](const CallTarget& t) {
    t.ReturnValueOr("pending_partitioning_enabled", t.gpu["partitioning_enabled"].idle, pending);
    if (t.gpu.pending_mig >= 0) *pending = t.gpu.pending_mig;
    return t.ReturnValue("partitioning_enabled", current);
  });
}

Return nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  return OnGpu(NvmlCall::kDeviceGetMaxMigDeviceCount, device, [&](const CallTarget& t) {
    return Put<unsigned>(count,
                         t.gpu["partitioning_enabled"].status == Return::kSuccess ? kMigSlots : 0);
  });
}

Return nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned slot, Device* instance) {
  return OnGpu(NvmlCall::kDeviceGetMigDeviceHandleByIndex, device, [&](const CallTarget& t) {
    if (slot >= kMigSlots) return Return::kInvalidArgument;
    if (!t.MigIsOn() || !t.gpu.mig[slot].exists) return Return::kNotFound;
    return Put(instance, HandleOf(t.state, t.gpu, static_cast<int>(slot)));
  });
}

Return nvmlDeviceIsMigDeviceHandle(Device device, unsigned* is_mig) {
  return OnDevice(NvmlCall::kDeviceIsMigDeviceHandle, device,
                  [&](const CallTarget& t) { return Put(is_mig, t.mig_slot < 0 ? 0U : 1U); });
}

Return nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Device instance, Device* device) {
  return OnDevice(
      NvmlCall::kDeviceGetDeviceHandleFromMigDeviceHandle, instance, [&](const CallTarget& t) {
        return t.mig_slot < 0 ? Return::kInvalidArgument : Put(device, HandleOf(t.state, t.gpu));
      });
}

Return nvmlDeviceGetGpuInstanceId(Device device, unsigned* id) {
  return OnMig(NvmlCall::kDeviceGetGpuInstanceId, device,
               [&](const SimMigInstance& mig) { return Put(id, mig.gpu_instance); });
}

Return nvmlDeviceGetComputeInstanceId(Device device, unsigned* id) {
  return OnMig(NvmlCall::kDeviceGetComputeInstanceId, device,
               [&](const SimMigInstance& mig) { return Put(id, mig.compute_instance); });
}

Return nvmlDeviceGetAttributes_v2(Device device, DeviceAttributes* attributes) {
  return OnMig(NvmlCall::kDeviceGetAttributes_v2, device, [&](const SimMigInstance& mig) {
    // The profile is like "2g.20gb" or "1c.2g.20gb".
    char* rest = nullptr;
    const auto compute = static_cast<unsigned>(std::strtoul(mig.profile.bytes.data(), &rest, 10));
    const auto slices =
        *rest == 'c' ? static_cast<unsigned>(std::strtoul(rest + 2, nullptr, 10)) : compute;
    return Put(
        attributes,
        {14 * compute, {slices, slices, 0, slices, slices}, slices, compute, mig.memory >> 20});
  });
}

}  // namespace gpuward::nvml
