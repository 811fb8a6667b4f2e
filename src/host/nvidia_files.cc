#include "host/nvidia_files.h"

#include <array>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/mig_minors.h"

namespace gpuward {
namespace {

// The GPU Operator's driver container, the host itself, then GKE's and Talos's places.
constexpr std::array kRoots{"/run/nvidia/driver", "/",          "/home/kubernetes/bin/nvidia",
                            "/usr/local/glibc",   "/usr/local", "/opt/nvidia"};
constexpr std::array kLibraryDirectories{"/usr/lib/x86_64-linux-gnu",
                                         "/usr/lib/aarch64-linux-gnu",
                                         "/usr/lib64",
                                         "/lib64",
                                         "/usr/lib",
                                         "/lib"};

std::optional<NvidiaInstall> InstallAt(const std::string& sysroot, const std::string& root) {
  const std::string seen = Under(sysroot, root);
  for (const char* directory : kLibraryDirectories) {
    const std::string nvml = RealPathUnder(seen, fmt::format("{}/libnvidia-ml.so.1", directory));
    if (nvml.empty()) continue;
    NvidiaInstall install{root, Under(root, nvml), {Under(root, DirectoryOf(nvml))}};
    // Debian links to some of the libraries, and has the rest beside the links.
    const std::string beside = Under(root, RealPathUnder(seen, directory));
    if (beside != install.library_directories.front())
      install.library_directories.push_back(beside);
    return install;
  }
  return std::nullopt;
}

}  // namespace

std::optional<NvidiaInstall> FindNvidiaInstall(const std::string& sysroot,
                                               const std::string& root) {
  if (!root.empty()) return InstallAt(sysroot, root);
  for (const char* usual : kRoots) {
    if (auto install = InstallAt(sysroot, usual)) return install;
  }
  return std::nullopt;
}

MigCapabilities::MigCapabilities(const std::string& proc_root)
    : minors_(ReadFile(proc_root + "/driver/nvidia-caps/mig-minors", std::size_t{1} << 20)
                  .value_or("")) {}

std::vector<std::string> MigCapabilities::FilesOf(int gpu, int instance, int compute) const {
  return {FileOf(gpu, instance, std::nullopt), FileOf(gpu, instance, compute)};
}

// The driver lists them as "gpu0/gi1/ci0/access 13".
std::string MigCapabilities::FileOf(int gpu, int instance, std::optional<int> compute) const {
  const std::string key = fmt::format("gpu{}/gi{}/{}access ", gpu, instance,
                                      compute ? fmt::format("ci{}/", *compute) : "");
  std::int64_t minor = UsualMigMinor(gpu, instance, compute.value_or(-1));
  if (const std::size_t line = minors_.find(key); line != std::string::npos) {
    const std::string_view rest = std::string_view(minors_).substr(line + key.size());
    minor = ParseInteger(rest.substr(0, rest.find('\n'))).value_or(minor);
  }
  return fmt::format("/dev/nvidia-caps/nvidia-cap{}", minor);
}

}  // namespace gpuward
