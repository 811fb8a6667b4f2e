#include "sim/device_files.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/system/file.h"
#include "host/nvidia_files.h"
#include "sim/drm/card.h"
#include "sim/tree_writer.h"

namespace gpuward::sim {
namespace {

constexpr unsigned kMajor = 60;  // Linux reserves this major for local and experimental use.

Result<> CreateDeviceFile(const std::string& root, const std::string& path) {
  const std::string full = root + path;
  if (Exists(full)) return {};
  TRY(MakeDirectories(DirectoryOf(full), 0755));
  const auto minor = static_cast<unsigned>(std::hash<std::string>()(path) & 0xFFFFF);
  if (mknod(full.c_str(), S_IFCHR, makedev(kMajor, minor)) != 0) return WriteIfChanged(full, "");
  chmod(full.c_str(), 0666);
  return {};
}

std::vector<std::string> NvidiaFilesOf(const SimGpu& gpu, const MigCapabilities& capabilities) {
  std::vector<std::string> files{"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools",
                                 fmt::format("/dev/nvidia{}", gpu.minor)};
  const auto add = [&](unsigned instance, unsigned compute) {
    std::ranges::move(capabilities.FilesOf(static_cast<int>(gpu.minor), static_cast<int>(instance),
                                           static_cast<int>(compute)),
                      std::back_inserter(files));
  };
  for (const SimMigInstance& instance : gpu.mig) {
    if (instance.exists) add(instance.gpu_instance, instance.compute_instance);
  }
  // Instances can also be created later through the stand-in NVML, which creates no files.
  for (unsigned id = 1; gpu.Has("partitioning_enabled") && id <= kMigSlots; ++id) add(id, 0);
  return files;
}

}  // namespace

Result<> CreateDeviceFiles(const std::string& directory, const SimState& state,
                           const FileTree& tree) {
  const std::string root = directory + "/nodes";
  for (const auto& [path, file] : tree.files) {
    if (path.starts_with("root/dev/")) TRY(CreateDeviceFile(root, path.substr(4)));
  }
  const MigCapabilities capabilities(directory + "/proc");
  for (const SimGpu& gpu : state.Gpus()) {
    if (gpu.driver == KernelDriver::kNvidia) {
      for (const std::string& path : NvidiaFilesOf(gpu, capabilities))
        TRY(CreateDeviceFile(root, path));
      continue;
    }
    if (gpu.IsAmd()) TRY(CreateDeviceFile(root, "/dev/kfd"));
    const std::string links = root + "/dev/dri/by-path";
    TRY(MakeDirectories(links, 0755));
    TRY(UpdateSymlink(fmt::format("../card{}", gpu.minor),
                      fmt::format("{}/pci-{}-card", links, PciAddress(gpu))));
    TRY(UpdateSymlink(fmt::format("../renderD{}", RenderMinor(state, gpu)),
                      fmt::format("{}/pci-{}-render", links, PciAddress(gpu))));
  }
  return {};
}

}  // namespace gpuward::sim
