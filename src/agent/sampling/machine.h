// Where the probes find the GPUs.
#pragma once

#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward::agent {

struct Machine {
  std::vector<std::string> ProbeCommand(Vendor vendor) const;
  /// Of a probe that makes changes.
  std::vector<std::string> ControlCommand(Vendor vendor) const;

  /// The vendors that have a DRM card which a probe could read. It enters no driver.
  std::vector<Vendor> DrmVendors() const;

  /// Changes whenever a card comes or goes, and costs far less than `DrmVendors`.
  std::vector<int> CardNumbers() const;

  /// Whether its kernel module is loaded, or a library that was named by its path is there.
  bool ShowsSignsOfNvidia() const;

  /// NVIDIA's or AMD's GPUs on PCI that the vendor's driver has, or may yet.
  std::size_t CountDevices(Vendor vendor) const;

  /// Changes with each boot.
  std::string BootId() const;

  /// The firmware's UUID of the mainboard or the virtual machine, which a copy of the disk does not
  /// take along. Empty without root, or where there is none.
  std::string ProductUuid() const;

  std::string nvml_library;
  std::string level_zero_library;  ///< Empty if it is off.
  std::string sysroot;
  std::string proc_root;
  std::string kernel_log;
  std::string kernel_stand_in = {};  ///< The simulator's library, if this is one of its machines.
  std::string nvidia_smi = {};       ///< Likewise. If it is empty, the real one is looked for.
  std::string device_root =
      {};  ///< Likewise, the folder with the `dev` from which pods get their files.
};

}  // namespace gpuward::agent
