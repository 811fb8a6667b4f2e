// The kernel's own list of a device's clients, in debugfs. Only root can read it, and then no
// search of all processes is needed.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "probe/drm/descriptor_scanner.h"

namespace gpuward::probe::drm {

/// The number of open files for each PID. None if the text is no such list. A PID of 0 is a process
/// outside the reader's namespace.
std::optional<std::map<int, int>> ParseClientList(std::string_view text);

/// For one GPU, on its thread.
class ClientList {
 public:
  ClientList(std::string sysroot, std::string proc_root);

  /// None if a list cannot be read, or names a process in which no such file can be found: its
  /// opener may have passed it on, or ended.
  std::optional<ScanResult> Read(std::span<const int> minors);

  /// For a process one of whose descriptors has closed.
  void Recheck(int pid) { processes_.erase(pid); }

 private:
  struct ListedProcess {
    int files = 0;
    std::vector<DrmDescriptor> descriptors;
  };

  std::string sysroot_;
  std::string proc_root_;
  bool same_pids_;  // The list has the reader's PIDs.
  std::map<int, ListedProcess> processes_;
};

}  // namespace gpuward::probe::drm
