// Where NVIDIA's driver keeps its files.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuward {

/// Its paths are as the host writes them.
struct NvidiaInstall {
  std::string root;  ///< That has its `dev`, `bin` and `etc`.
  std::string nvml;  ///< With every link followed.
  std::vector<std::string> library_directories;
};

/// Looks under `root`, or if that is empty, wherever distributions and the GPU Operator put it.
/// `sysroot` is where the host's files are seen.
std::optional<NvidiaInstall> FindNvidiaInstall(const std::string& sysroot, const std::string& root);

/// The device files that open MIG instances.
class MigCapabilities {
 public:
  explicit MigCapabilities(const std::string& proc_root);

  /// A GPU instance's, and then its compute instance's. `gpu` is the device's minor.
  std::vector<std::string> FilesOf(int gpu, int instance, int compute) const;

 private:
  std::string FileOf(int gpu, int instance, std::optional<int> compute) const;

  std::string minors_;
};

}  // namespace gpuward
