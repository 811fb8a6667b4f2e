#include "config/privacy.h"

#include <mntent.h>

#include <array>
#include <memory>
#include <string_view>

namespace gpuward::config {
namespace {

/// `mounts` is a process's table of mounts, in which a later entry covers an earlier one.
bool HidesProcesses(const std::string& mounts) {
  const std::unique_ptr<FILE, decltype(&endmntent)> table(setmntent(mounts.c_str(), "re"),
                                                          endmntent);
  bool hides = false;
  mntent entry{};
  std::array<char, 4096> line{};
  while (table && getmntent_r(table.get(), &entry, line.data(), line.size()) != nullptr) {
    // The kernel leaves the option out while it is off.
    if (std::string_view(entry.mnt_dir) == "/proc") hides = hasmntopt(&entry, "hidepid") != nullptr;
  }
  return hides;
}

}  // namespace

Privacy EffectivePrivacy(const Config& config) {
  if (config.policy.privacy) return *config.policy.privacy;
  // A container has a /proc of its own, and finds the host's among the mounts of PID 1.
  const std::string proc = config.proc_root.empty() ? "/proc" : config.proc_root;
  const bool hidden = HidesProcesses(proc + "/1/mounts") || HidesProcesses("/proc/self/mounts");
  return hidden ? Privacy::kOwn : Privacy::kAll;
}

}  // namespace gpuward::config
