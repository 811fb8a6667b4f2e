// Finds the host's files. In a pod, this program sees them under a different root than the
// container runtime does. The calls read the file system.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "kube/host/nvidia_mounts.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

/// A view of the host's device files and of NVIDIA's driver files. The constructor locates the
/// driver's files and the device directories once.
class HostFilesystem {
 public:
  HostFilesystem(const config::Config& config, const wire::GpuInventory& inventory);

  /// Returns where this program finds the file that the host calls `path`.
  std::string VisiblePath(std::string_view path) const;
  /// Returns where this program finds a path that starts with /sys.
  std::string SysfsPath(std::string_view path) const;

  /// Finds a device file, whose path starts with /dev. Returns no value if the host has no such
  /// file.
  std::optional<FileMapping> FindDevice(const std::string& path) const;
  /// Appends the device file to `list` if the host has it, and returns whether the host has it.
  bool AddIfPresent(std::vector<FileMapping>& list, const std::string& path) const;
  /// Lists the device files whose paths start with `prefix`, which starts with /dev.
  std::vector<FileMapping> DevicesStartingWith(const std::string& prefix) const;
  /// Lists the links in /dev/dri/by-path that are named for `pci_address` and lead to one of
  /// `devices`.
  std::vector<FileMapping> LinksTo(const std::string& pci_address,
                                   const std::vector<FileMapping>& devices) const;

  const std::optional<NvidiaInstall>& Nvidia() const { return nvidia_; }
  /// Returns the driver's version from its libraries' names, or an empty string if there are no
  /// libraries.
  std::string_view NvidiaVersion() const;
  const MigCapabilities& Capabilities() const { return capabilities_; }

  /// Returns whether NVIDIA's container runtime is installed. Pods may or may not run under it.
  bool HasNvidiaRuntime() const { return has_nvidia_runtime_; }

  /// Returns the files of NVIDIA's driver that a container needs.
  const std::vector<FileMapping>& NvidiaMounts() const { return nvidia_mounts_; }

  /// Returns whether the agent uses other device files and another vendor library than the host's,
  /// as it does in a simulation.
  bool AgentHasOwnDriver() const { return agent_has_own_driver_; }

 private:
  /// One directory, by its path on the host and by the path at which this program sees it.
  struct Root {
    std::string on_host;
    std::string seen;
  };

  std::string sysroot_;
  std::string kernel_root_;
  std::optional<NvidiaInstall> nvidia_;
  std::vector<FileMapping> nvidia_mounts_;
  std::vector<Root> device_roots_;
  MigCapabilities capabilities_;
  bool has_nvidia_runtime_;
  bool agent_has_own_driver_;
};

}  // namespace gpuward::kube
