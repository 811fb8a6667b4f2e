// Reads the kernel's own list of a device's clients (its open DRM files), in debugfs. Only root can
// read the list. With it, the probe does not need to scan all processes.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "probe/drm/descriptor_scanner.h"

namespace gpuward::probe::drm {

/// Returns the number of open files for each PID, or nothing if the text is not a client list. PID
/// 0 stands for a process outside the reader's namespace.
std::optional<std::map<int, int>> ParseClientList(std::string_view text);

/// Finds one GPU's descriptors through the list. Only that GPU's thread may use it.
class ClientList {
 public:
  ClientList(std::string sysroot, std::string proc_root);

  /// Returns the descriptors of the devices with these minor numbers. Returns nothing if a list
  /// cannot be read, or if a listed process has no DRM descriptor. A process has none if it has
  /// passed its descriptor on, or has exited.
  std::optional<ScanResult> Read(std::span<const int> minors);

  /// Makes the next read scan this process again. Call it when one of its descriptors has closed.
  void Recheck(int pid) { processes_.erase(pid); }

 private:
  struct ListedProcess {
    int files = 0;
    std::vector<DrmDescriptor> descriptors;
  };

  std::string sysroot_;
  std::string proc_root_;
  // The list uses PIDs of the reader's namespace, so `proc_root_` must use the same PIDs.
  bool same_pids_;
  std::map<int, ListedProcess> processes_;
};

}  // namespace gpuward::probe::drm
