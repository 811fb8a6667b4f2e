#include "kube/host/host.h"

#include <algorithm>
#include <set>

#include "base/file.h"

namespace gpuward::kube {
namespace {

constexpr std::array kRuntimes{"/usr/bin/nvidia-container-runtime",
                               "/usr/local/bin/nvidia-container-runtime",
                               "/usr/local/nvidia/toolkit/nvidia-container-runtime"};

// glibc searches the first on Red Hat's and SUSE's systems, and the second on Debian's.
constexpr std::array kLibraryDirectories{kNvidiaLibraryDirectory, "/usr/lib"};

constexpr std::array kPrograms{"nvidia-smi", "nvidia-debugdump", "nvidia-cuda-mps-control",
                               "nvidia-cuda-mps-server"};

/// What the loaders of EGL, Vulkan, OpenCL and OptiX look for, under /usr/share or /etc.
constexpr std::array kDescriptions{"/glvnd/egl_vendor.d/10_nvidia.json",
                                   "/vulkan/icd.d/nvidia_icd.json",
                                   "/vulkan/implicit_layer.d/nvidia_layers.json",
                                   "/OpenCL/vendors/nvidia.icd", "/nvidia/nvoptix.bin"};

}  // namespace

Host::Host(const config::Config& config, const snapshot::Roll& roll)
    : sysroot_(config.sysroot),
      kernel_root_(roll.sysroot),
      nvidia_(FindNvidiaInstall(sysroot_, config.policy.kube.driver_root)),
      nvidia_mounts_(FindNvidiaMounts()),
      capabilities_(config.proc_root.empty() ? "/proc" : config.proc_root),
      has_nvidia_runtime_(std::ranges::any_of(
          kRuntimes, [&](const char* path) { return !RealPathUnder(sysroot_, path).empty(); })) {
  const config::KubePolicy& policy = config.policy.kube;
  const auto add = [&](const std::string& root) {
    // /var/run is a link, and one that leads out of a pod's view of the host.
    const std::string real = root.empty() ? "" : RealPathUnder(sysroot_, root);
    if (!real.empty()) device_roots_.push_back({real, Seen(real)});
  };
  add(policy.dev_root);
  if (!policy.dev_root.empty()) return;
  add(policy.nvidia_dev_root);
  add("/");
  if (nvidia_) add(nvidia_->root);
  // It is in the runtime directory, which has the same path in a pod as on the host.
  if (!roll.device_root.empty()) device_roots_.push_back({roll.device_root, roll.device_root});
}

std::string Host::Seen(std::string_view path) const { return Under(sysroot_, path); }

std::string Host::Kernel(std::string_view path) const { return Under(kernel_root_, path); }

std::optional<HostFile> Host::Device(const std::string& path) const {
  for (const Root& root : device_roots_) {
    if (Exists(Under(root.seen, path))) return HostFile{path, Under(root.on_host, path)};
  }
  return std::nullopt;
}

std::vector<HostFile> Host::LinksTo(const std::string& pci_address,
                                    const std::vector<HostFile>& devices) const {
  std::vector<HostFile> links;
  for (const Root& root : device_roots_) {
    for (const std::string& name : ListDirectory(Under(root.seen, "/dev/dri/by-path"))) {
      if (!name.starts_with(fmt::format("pci-{}-", pci_address))) continue;
      const std::string path = "/dev/dri/by-path/" + name;
      const std::string target = Under(root.on_host, RealPathUnder(root.seen, path));
      if (std::ranges::count(devices, target, &HostFile::host_path) > 0)
        links.push_back({path, Under(root.on_host, path)});
    }
  }
  return links;
}

std::string_view Host::NvidiaVersion() const {
  constexpr std::string_view kBefore = ".so.";
  const std::size_t at = nvidia_ ? nvidia_->nvml.rfind(kBefore) : std::string::npos;
  return at == std::string::npos ? "" : std::string_view(nvidia_->nvml).substr(at + kBefore.size());
}

std::vector<HostFile> Host::FindNvidiaMounts() const {
  if (!nvidia_) return {};
  std::vector<HostFile> mounts = NvidiaLibraries(fmt::format(".so.{}", NvidiaVersion()));
  const auto add = [&](const std::string& path, const std::vector<std::string>& places) {
    for (const std::string& place : places) {
      const std::string real = RealPathUnder(Seen(nvidia_->root), place);
      if (real.empty()) continue;
      mounts.push_back({path, Under(nvidia_->root, real)});
      return;
    }
  };
  for (const std::string name : kPrograms)
    add("/usr/bin/" + name, {"/usr/bin/" + name, "/bin/" + name});
  for (const std::string file : kDescriptions)
    add((file.ends_with(".bin") ? "/usr/share" : "/etc") + file,
        {"/etc" + file, "/usr/share" + file});
  return mounts;
}

// A library is mounted under its links' names too, which spares running ldconfig in the container.
std::vector<HostFile> Host::NvidiaLibraries(std::string_view ending) const {
  std::vector<HostFile> libraries;
  std::set<std::string> names;
  const std::size_t root_size = Under(nvidia_->root, "").size();
  for (const std::string& directory : nvidia_->library_directories) {
    for (const std::string& name : ListDirectory(Seen(directory))) {
      if (!name.contains("nv") && !name.contains("cuda")) continue;
      const std::string real = RealPathUnder(
          Seen(nvidia_->root), fmt::format("{}/{}", directory.substr(root_size), name));
      if (!real.ends_with(ending) || !names.insert(name).second) continue;
      for (const char* place : kLibraryDirectories)
        libraries.push_back({fmt::format("{}/{}", place, name), Under(nvidia_->root, real)});
    }
  }
  return libraries;
}

}  // namespace gpuward::kube
