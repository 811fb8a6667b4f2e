// The device ID and the host's files of one GPU or partition.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kube/host/host_filesystem.h"

namespace gpuward::kube {

struct DeviceFiles {
  /// Adds the host's device file to `nodes`, or records that the file is `missing`.
  void Require(const HostFilesystem& host, const std::string& path) {
    if (!host.AddIfPresent(nodes, path)) missing = path;
  }

  std::string id;  ///< The ID that the vendor's plugin uses, without a replica's number.
  std::optional<std::string> other_id = {};    ///< An ID that another plugin may have handed out.
  std::vector<FileMapping> nodes = {};         ///< The device files that a container needs.
  std::vector<FileMapping> links = {};         ///< The links to those files in /dev/dri/by-path.
  std::vector<FileMapping> for_monitors = {};  ///< Further device files for monitoring containers.
  std::string missing = {};                    ///< A required file that the host lacks, or empty.
  std::string pci_class = {};                  ///< For example, "0300".
  std::string pcie_root = {};                  ///< For example, "pci0000:00".
};

/// A device has no entry if too little is known about it.
using DeviceFilesByUuid = std::map<std::string, DeviceFiles>;

}  // namespace gpuward::kube
