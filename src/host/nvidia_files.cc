#include "host/nvidia_files.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "host/mig_minors.h"
#include "host/sysfs.h"

namespace gpuward {
namespace {

// The search tries the GPU Operator's driver container, then the host itself, and then the
// directories that GKE and Talos use.
constexpr std::array kRoots{"/run/nvidia/driver", "/",          "/home/kubernetes/bin/nvidia",
                            "/usr/local/glibc",   "/usr/local", "/opt/nvidia"};
constexpr std::array kLibraryDirectories{"/usr/lib/x86_64-linux-gnu",
                                         "/usr/lib/aarch64-linux-gnu",
                                         "/usr/lib64",
                                         "/lib64",
                                         "/usr/lib",
                                         "/lib"};

std::optional<NvidiaInstall> FindInstallAt(const std::string& sysroot, const std::string& root) {
  const std::string seen = PathUnder(sysroot, root);
  for (const char* directory : kLibraryDirectories) {
    const std::string nvml = RealPathUnder(seen, fmt::format("{}/libnvidia-ml.so.1", directory));
    if (nvml.empty()) continue;
    NvidiaInstall install{root, PathUnder(root, nvml), {PathUnder(root, DirectoryOf(nvml))}};
    // On Debian, some libraries are in the symbolic link's directory and not in its target's.
    const std::string beside = PathUnder(root, RealPathUnder(seen, directory));
    if (beside != install.library_directories.front())
      install.library_directories.push_back(beside);
    return install;
  }
  return std::nullopt;
}

}  // namespace

std::optional<NvidiaInstall> FindNvidiaInstall(const std::string& sysroot,
                                               const std::string& root) {
  if (!root.empty()) return FindInstallAt(sysroot, root);
  for (const char* candidate : kRoots) {
    if (auto install = FindInstallAt(sysroot, candidate)) return install;
  }
  return std::nullopt;
}

// Every layout has the program in the `bin` beside one of the library's parent directories.
std::string FindNvidiaSmi(const std::string& sysroot, const std::string& nvml) {
  const std::string prefix = PathUnder(sysroot, "/");
  if (!nvml.starts_with(prefix)) return {};
  std::string directory = "/" + nvml.substr(prefix.size());
  while (!directory.empty()) {
    directory.resize(directory.rfind('/'));
    const std::string program = RealPathUnder(sysroot, directory + "/bin/nvidia-smi");
    if (!program.empty()) return PathUnder(sysroot, program);
  }
  return {};
}

std::vector<int> UsableGpuMinors(const std::string& root) {
  std::vector<int> minors = NumberedEntries(root + "/dev", "nvidia");
  std::erase_if(minors, [&](int minor) {
    return access(fmt::format("{}/dev/nvidia{}", root, minor).c_str(), R_OK) != 0;
  });
  return minors;
}

// With "void" or a path, the container gets its GPUs in another way, and the variable means
// nothing.
bool ContainerAsksForSomeGpus() {
  const std::string list = GetEnvironmentVariable("NVIDIA_VISIBLE_DEVICES").value_or("");
  return !list.empty() && !list.ends_with("all") && list != "void" && !list.starts_with('/');
}

// A line of the file looks like `ExcludedGpus: "GPU-5ca1ab1e-..."`. Older drivers have only the
// name GpuBlacklist.
bool DriverExcludesGpus(const std::string& proc_root) {
  const std::string parameters = ReadAttribute(proc_root + "/driver/nvidia/params");
  return std::ranges::any_of(Split(parameters, '\n'), [](std::string_view line) {
    return (line.starts_with("ExcludedGpus:") || line.starts_with("GpuBlacklist:")) &&
           !line.ends_with("\"\"");
  });
}

MigCapabilities::MigCapabilities(const std::string& proc_root)
    : minors_(ReadFile(proc_root + "/driver/nvidia-caps/mig-minors", std::size_t{1} << 20)
                  .value_or("")) {}

std::vector<std::string> MigCapabilities::FilesOf(int gpu, int instance, int compute) const {
  return {FileOf(gpu, instance, std::nullopt), FileOf(gpu, instance, compute)};
}

// A line of the driver's table looks like "gpu0/gi1/ci0/access 13".
std::string MigCapabilities::FileOf(int gpu, int instance, std::optional<int> compute) const {
  const std::string key = fmt::format("gpu{}/gi{}/{}access ", gpu, instance,
                                      compute ? fmt::format("ci{}/", *compute) : "");
  std::int64_t minor = DefaultMigMinor(gpu, instance, compute.value_or(-1));
  if (const std::size_t line = minors_.find(key); line != std::string::npos) {
    const std::string_view rest = std::string_view(minors_).substr(line + key.size());
    minor = ParseInteger(rest.substr(0, rest.find('\n'))).value_or(minor);
  }
  return fmt::format("/dev/nvidia-caps/nvidia-cap{}", minor);
}

}  // namespace gpuward
