#include "kube/host/host_filesystem.h"

#include <algorithm>

#include "base/system/file.h"

namespace gpuward::kube {
namespace {

constexpr std::array kRuntimes{"/usr/bin/nvidia-container-runtime",
                               "/usr/local/bin/nvidia-container-runtime",
                               "/usr/local/nvidia/toolkit/nvidia-container-runtime"};

}  // namespace

HostFilesystem::HostFilesystem(const config::Config& config, const wire::GpuInventory& inventory)
    : sysroot_(config.sysroot),
      kernel_root_(inventory.sysroot),
      nvidia_(FindNvidiaInstall(sysroot_, config.policy.kube.driver_root)),
      capabilities_(config.proc_root.empty() ? "/proc" : config.proc_root),
      has_nvidia_runtime_(std::ranges::any_of(
          kRuntimes, [&](const char* path) { return !RealPathUnder(sysroot_, path).empty(); })),
      agent_has_own_driver_(!inventory.device_root.empty()) {
  if (nvidia_) nvidia_mounts_ = FindDriverMounts(sysroot_, *nvidia_);
  const config::KubePolicy& policy = config.policy.kube;
  const auto add = [&](const std::string& root) {
    // /var/run is a link that leads out of a pod's view of the host, so links are resolved here.
    const std::string real = root.empty() ? "" : RealPathUnder(sysroot_, root);
    if (!real.empty()) device_roots_.push_back({real, VisiblePath(real)});
  };
  add(policy.dev_root);
  if (!policy.dev_root.empty()) return;
  add(policy.nvidia_dev_root);
  add("/");
  if (nvidia_) add(nvidia_->root);
  // The agent's device root is in the runtime directory, which has the same path in a pod as on the
  // host.
  if (!inventory.device_root.empty())
    device_roots_.push_back({inventory.device_root, inventory.device_root});
}

std::string HostFilesystem::VisiblePath(std::string_view path) const {
  return PathUnder(sysroot_, path);
}

std::string HostFilesystem::SysfsPath(std::string_view path) const {
  return PathUnder(kernel_root_, path);
}

std::optional<FileMapping> HostFilesystem::FindDevice(const std::string& path) const {
  for (const Root& root : device_roots_) {
    if (Exists(PathUnder(root.seen, path))) return FileMapping{path, PathUnder(root.on_host, path)};
  }
  return std::nullopt;
}

bool HostFilesystem::AddIfPresent(std::vector<FileMapping>& list, const std::string& path) const {
  const std::optional<FileMapping> file = FindDevice(path);
  if (file) list.push_back(*file);
  return file.has_value();
}

std::vector<FileMapping> HostFilesystem::DevicesStartingWith(const std::string& prefix) const {
  const std::string directory = DirectoryOf(prefix);
  std::vector<FileMapping> devices;
  for (const Root& root : device_roots_) {
    for (const std::string& name : ListDirectory(PathUnder(root.seen, directory))) {
      const std::string path = fmt::format("{}/{}", directory, name);
      if (path.starts_with(prefix)) devices.push_back({path, PathUnder(root.on_host, path)});
    }
    if (!devices.empty()) break;
  }
  return devices;
}

std::vector<FileMapping> HostFilesystem::LinksTo(const std::string& pci_address,
                                                 const std::vector<FileMapping>& devices) const {
  std::vector<FileMapping> links;
  for (const Root& root : device_roots_) {
    for (const std::string& name : ListDirectory(PathUnder(root.seen, "/dev/dri/by-path"))) {
      if (!name.starts_with(fmt::format("pci-{}-", pci_address))) continue;
      const std::string path = "/dev/dri/by-path/" + name;
      const std::string target = PathUnder(root.on_host, RealPathUnder(root.seen, path));
      if (std::ranges::count(devices, target, &FileMapping::host_path) > 0)
        links.push_back({path, PathUnder(root.on_host, path)});
    }
  }
  return links;
}

std::string_view HostFilesystem::NvidiaVersion() const {
  return nvidia_ ? LibraryVersionOf(*nvidia_) : "";
}

}  // namespace gpuward::kube
