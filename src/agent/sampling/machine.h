// Where the probes find the GPUs.
#pragma once

#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward::agent {

struct Machine {
  std::vector<std::string> ProbeCommand(Vendor vendor) const;

  /// The vendors that have a DRM card which a probe could read. It enters no driver.
  std::vector<Vendor> DrmVendors() const;

  bool HasNvidiaModule() const;

  std::string nvml_library;
  std::string level_zero_library;  ///< Empty if it is off.
  std::string sysroot;
  std::string proc_root;
  std::string kernel_stand_in = {};  ///< The simulator's library, if this is one of its machines.
};

}  // namespace gpuward::agent
