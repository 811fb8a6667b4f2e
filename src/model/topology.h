// How two GPUs of a node reach each other.
#pragma once

#include "model/gpu.h"

namespace gpuward {

struct Connection {
  PcieDistance pcie = PcieDistance::kUnknown;
  int links = 0;  ///< GPU links that can carry their traffic, direct or through switches.
  bool switched = false;

  bool operator==(const Connection&) const = default;
};

Connection ConnectionBetween(const Gpu& a, const Gpu& b);

/// Where a device sits on PCIe.
struct BusPlace {
  std::vector<std::string> path;  ///< From the host bridge, through each port, to the device.
  std::optional<int> numa_node = {};
};

PcieDistance DistanceBetween(const BusPlace& a, const BusPlace& b);

}  // namespace gpuward
