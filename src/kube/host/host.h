// The host's files, which a pod sees under another root than the container runtime does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "kube/host/driver_files.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

/// As they were when it was made.
class Host {
 public:
  Host(const config::Config& config, const wire::GpuInventory& roll);

  /// Where this program finds what the host calls `path`.
  std::string Seen(std::string_view path) const;
  /// Where this program finds a path that starts with /sys.
  std::string Kernel(std::string_view path) const;

  /// For a path that starts with /dev. None if there is no such file.
  std::optional<HostFile> Device(const std::string& path) const;
  /// Lists the device files whose paths start with `prefix`, which starts with /dev.
  std::vector<HostFile> DevicesStartingWith(const std::string& prefix) const;
  /// The links in /dev/dri/by-path that are named for the address, and lead to one of `devices`.
  std::vector<HostFile> LinksTo(const std::string& pci_address,
                                const std::vector<HostFile>& devices) const;

  const std::optional<NvidiaInstall>& Nvidia() const { return nvidia_; }
  /// By its libraries' names. Empty if there are none.
  std::string_view NvidiaVersion() const;
  const MigCapabilities& Capabilities() const { return capabilities_; }

  /// Whether NVIDIA's container runtime is installed. Pods may or may not run under it.
  bool HasNvidiaRuntime() const { return has_nvidia_runtime_; }

  /// The files of NVIDIA's driver that a container needs.
  const std::vector<HostFile>& NvidiaMounts() const { return nvidia_mounts_; }

 private:
  struct Root {
    std::string on_host;
    std::string seen;
  };

  std::string sysroot_;
  std::string kernel_root_;
  std::optional<NvidiaInstall> nvidia_;
  std::vector<HostFile> nvidia_mounts_;
  std::vector<Root> device_roots_;
  MigCapabilities capabilities_;
  bool has_nvidia_runtime_;
};

}  // namespace gpuward::kube
