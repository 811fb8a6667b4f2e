#include "kube/planning/device_survey.h"

#include "host/sysfs.h"
#include "kube/vendors/vendor_support.h"

namespace gpuward::kube {

DeviceFilesByUuid SurveyDevices(const Node& node, const HostFilesystem& host,
                                const DeviceFilesByUuid& before) {
  DeviceFilesByUuid files_by_uuid;
  for (const Gpu& gpu : node.gpus) {
    for (const DeviceRef& device : PartitionsAndGpu(gpu)) {
      const auto earlier = before.find(device.Uuid());
      std::optional<DeviceFiles> files;
      if (gpu.identity.minor)
        files = SupportFor(gpu.vendor).find_files(device, host, *gpu.identity.minor);
      if (const auto path = PciPathOf(host.SysfsPath(""), gpu.identity.pci_address);
          files && !path.empty())
        files->pcie_root = path.front();
      // A GPU's files disappear before the agent has found that the GPU is lost.
      if (earlier != before.end() && (!files || gpu.health == Health::kLost))
        files = earlier->second;
      if (files) files_by_uuid.emplace(device.Uuid(), *std::move(files));
    }
  }
  return files_by_uuid;
}

std::optional<DeviceRef> FindDeviceById(const Node& node, const DeviceFilesByUuid& files_by_uuid,
                                        std::string_view device_id) {
  const std::string_view plain =
      device_id.substr(0, std::min(device_id.rfind("::"), device_id.find("/vgpu")));
  for (const Gpu& gpu : node.gpus) {
    const bool numbered = SupportFor(gpu.vendor).id_style == OfferedDevice::IdStyle::kNumbered;
    const std::string_view id = numbered ? plain.substr(0, plain.rfind('-')) : plain;
    for (const DeviceRef& device : PartitionsAndGpu(gpu)) {
      const auto files = files_by_uuid.find(device.Uuid());
      if (files != files_by_uuid.end() && (files->second.id == id || files->second.other_id == id))
        return device;
    }
  }
  return std::nullopt;
}

}  // namespace gpuward::kube
