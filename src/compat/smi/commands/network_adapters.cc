#include "compat/smi/commands/network_adapters.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <fmt/core.h>

#include "base/system/file.h"
#include "host/sysfs.h"

namespace gpuward::compat::smi {
namespace {

std::string Sysroot() {
  const char* root = std::getenv("GPUWARD_SYSROOT");
  return root ? root : "";
}

}  // namespace

std::vector<NetworkAdapter> ListNetworkAdapters() {
  const std::string directory = Sysroot() + "/sys/class/infiniband";
  std::vector<NetworkAdapter> adapters;
  for (const std::string& name : ListDirectory(directory)) {
    const std::string uevent = ReadAttribute(fmt::format("{}/{}/device/uevent", directory, name));
    const std::string address(UeventValue(uevent, "PCI_SLOT_NAME"));
    if (!address.empty()) adapters.push_back({name, PcieLocationOf(address)});
  }
  std::ranges::sort(adapters, [](const NetworkAdapter& a, const NetworkAdapter& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
  return adapters;
}

PcieLocation PcieLocationOf(const std::string& address) {
  const std::string numa_node =
      ReadAttribute(fmt::format("{}/sys/bus/pci/devices/{}/numa_node", Sysroot(), address));
  return {PciPathOf(Sysroot(), address), NumberAfter("", numa_node)};
}

}  // namespace gpuward::compat::smi
