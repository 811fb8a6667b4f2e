// Finds the ID and the files of every device of the node, and maps device IDs back to devices.
#pragma once

#include "kube/host/device_files.h"

namespace gpuward::kube {

/// Reads the host's sysfs and /dev. A GPU that has vanished keeps the files that it had `before`,
/// because sysfs no longer lists them.
DeviceFilesByUuid SurveyDevices(const Node& node, const HostFilesystem& host,
                                const DeviceFilesByUuid& before);

/// Finds the device behind an ID that gpuward, a vendor's plugin or GKE's plugin gave to kubelet.
std::optional<DeviceRef> FindDeviceById(const Node& node, const DeviceFilesByUuid& files_by_uuid,
                                        std::string_view device_id);

}  // namespace gpuward::kube
