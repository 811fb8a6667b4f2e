// Finds the RDMA adapters and their places on PCIe, for the matrix of `nvidia-smi topo`. Like the
// real tool, it reads sysfs, so a container sees only its own adapters.
#pragma once

#include <string>
#include <vector>

#include "model/topology.h"

namespace gpuward::compat::smi {

struct NetworkAdapter {
  std::string name;  ///< Such as "mlx5_0".
  PcieLocation location;
};

/// Returns the adapters that are PCI devices, in the order of the numbers in their names.
std::vector<NetworkAdapter> ListNetworkAdapters();

/// The result has an empty path if sysfs has no device at the address.
PcieLocation PcieLocationOf(const std::string& address);

}  // namespace gpuward::compat::smi
