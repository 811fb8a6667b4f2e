// The ID and the files of each GPU and partition.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kube/offer/offer.h"
#include "kube/offer/unit.h"

namespace gpuward::kube {

class Host;

struct Kit {
  std::string id;  ///< As its vendor's plugin has it, less any replica's number.
  std::vector<HostFile> devices = {};
  std::vector<HostFile> links = {};
  std::vector<HostFile> for_monitors = {};
  std::string missing = {};    ///< A file that it needs, and the host lacks.
  std::string pci_class = {};  ///< "0300"
  std::string pcie_root = {};  ///< "pci0000:00"
};

/// By UUID. A unit of which too little is known has none.
using Kits = std::map<std::string, Kit>;

/// A GPU that has vanished keeps what it had `before`, since sysfs no longer says.
Kits KitsOf(const Node& node, const Host& host, const Kits& before);

/// The unit behind a device ID of gpuward's, of a vendor's plugin, or of GKE's.
std::optional<Unit> UnitWithId(const Node& node, const Kits& kits, std::string_view device_id);

}  // namespace gpuward::kube
