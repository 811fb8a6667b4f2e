// Finds the libraries and the MIG device files of NVIDIA's driver.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuward {

/// The location of an installed driver. The paths are the host's, and do not include the sysroot.
struct NvidiaInstall {
  std::string root;  ///< The directory that holds the driver's `dev`, `bin` and `etc`.
  std::string nvml;  ///< The path of libnvidia-ml, with every symbolic link resolved.
  std::vector<std::string> library_directories;
};

/// Searches for the driver under `root`. If `root` is empty, it searches the places that
/// distributions and the GPU Operator use. `sysroot` is where this process sees the host's "/".
std::optional<NvidiaInstall> FindNvidiaInstall(const std::string& sysroot, const std::string& root);

/// Returns the nvidia-smi of the driver whose NVML is at `nvml`, or an empty string. Both paths
/// include `sysroot`.
std::string FindNvidiaSmi(const std::string& sysroot, const std::string& nvml);

/// Returns the N of each /dev/nvidiaN under `root` that this process may open. It opens none.
std::vector<int> UsableGpuMinors(const std::string& root);

/// Returns whether this process's container has asked NVIDIA's runtime for less than all GPUs.
bool ContainerAsksForSomeGpus();

/// Returns whether the kernel module was loaded with a list of GPUs that it must not start.
bool DriverExcludesGpus(const std::string& proc_root);

/// Looks up the files in /dev/nvidia-caps that a process needs in order to use a MIG instance.
class MigCapabilities {
 public:
  explicit MigCapabilities(const std::string& proc_root);

  /// Returns the GPU instance's file and then the compute instance's. `gpu` is the N of
  /// /dev/nvidiaN.
  std::vector<std::string> FilesOf(int gpu, int instance, int compute) const;

 private:
  std::string FileOf(int gpu, int instance, std::optional<int> compute) const;

  std::string minors_;  // The text of the driver's table of minor numbers.
};

}  // namespace gpuward
