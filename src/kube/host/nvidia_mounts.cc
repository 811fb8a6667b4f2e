#include "kube/host/nvidia_mounts.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/system/file.h"

namespace gpuward::kube {
namespace {

// glibc searches the first on Red Hat's and SUSE's systems, and the second on Debian's. A library
// is mounted in both under each of its names, so it is found even where the hook cannot run.
constexpr std::array kLibraryDirectories{kNvidiaLibraryDirectory, "/usr/lib"};

/// These libraries have their own versions. The names of all the others end in the driver's
/// version.
constexpr auto kSeparatelyVersioned =
    NameList("libnvidia-nvvm70.so", "libnvidia-egl-gbm.so", "libnvidia-egl-wayland.so",
             "libnvidia-egl-wayland2.so", "libnvidia-egl-xcb.so", "libnvidia-egl-xlib.so");

/// Maps names that programs ask for to their libraries. Not every host has links with these names.
constexpr auto kAliases = std::to_array<std::pair<const char*, std::string_view>>({
    {"libcuda.so", "libcuda.so"},
    {"libGLX_indirect.so.0", "libGLX_nvidia.so"},
    {"libnvidia-opticalflow.so", "libnvidia-opticalflow.so"},
    {"libnvidia-vulkan-producer.so", "libnvidia-vulkan-producer.so"},
});

#ifdef __aarch64__
constexpr std::string_view kArchitecture = "aarch64";
#else
constexpr std::string_view kArchitecture = "x86_64";
#endif

constexpr std::array kPrograms{
    "nvidia-smi",  "nvidia-debugdump", "nvidia-persistenced", "nvidia-cuda-mps-control",
    "nvidia-imex", "nvidia-imex-ctl",  "nvidia-xconfig",      "nvidia-cuda-mps-server"};

/// The loaders of EGL, OptiX and X.Org look for these files under /usr/share.
constexpr std::array kSharedConfigs{"/glvnd/egl_vendor.d/10_nvidia.json",
                                    "/egl/egl_external_platform.d/09_nvidia_wayland2.json",
                                    "/egl/egl_external_platform.d/10_nvidia_wayland.json",
                                    "/egl/egl_external_platform.d/15_nvidia_gbm.json",
                                    "/egl/egl_external_platform.d/20_nvidia_xcb.json",
                                    "/egl/egl_external_platform.d/20_nvidia_xlib.json",
                                    "/nvidia/nvoptix.bin",
                                    "/X11/xorg.conf.d/10-nvidia.conf",
                                    "/X11/xorg.conf.d/nvidia-drm-outputclass.conf"};

/// The loaders of Vulkan and OpenCL look for these files under /etc.
constexpr std::array kEtcConfigs{
    "/vulkan/icd.d/nvidia_icd.json", "/vulkan/icd.d/nvidia_layers.json",
    "/vulkan/implicit_layer.d/nvidia_layers.json", "/OpenCL/vendors/nvidia.icd"};

constexpr std::array kSockets{"/nvidia-persistenced/socket", "/nvidia-fabricmanager/socket"};
constexpr const char* kMpsDirectory = "/tmp/nvidia-mps";

/// Collects the mounts. The paths that it looks up are relative to the driver's root.
class MountFinder {
 public:
  MountFinder(const std::string& sysroot, const NvidiaInstall& install)
      : root_(install.root),
        seen_root_(PathUnder(sysroot, install.root)),
        version_(LibraryVersionOf(install)) {
    for (const std::string& directory : install.library_directories)
      library_directories_.push_back(directory.substr(PathUnder(root_, "").size()));
  }

  std::vector<FileMapping> Find() && {
    AddLibraries();
    AddXorgModules();
    for (const std::string name : kPrograms) AddFirst("/usr/bin/", name, {"/usr/bin/", "/bin/"});
    for (const char* file : kSharedConfigs) AddConfig("/usr/share", file);
    for (const char* file : kEtcConfigs) AddConfig("/etc", file);
    // The RPM packages put the architecture in the name of Vulkan's file.
    AddConfig("/etc", fmt::format("/vulkan/icd.d/nvidia_icd.{}.json", kArchitecture));
    const std::string firmware = fmt::format("/lib/firmware/nvidia/{}/", version_);
    for (const std::string& name : List(firmware)) {
      if (name.starts_with("gsp")) AddFirst(firmware, name, {firmware});
    }
    for (const char* socket : kSockets) AddFirst("/run", socket, {"/run", "/var/run"}, true);
    // Anybody can make something of that name in /tmp, such as a link to the host's root.
    if (struct stat status{}; lstat(PathUnder(seen_root_, kMpsDirectory).c_str(), &status) == 0 &&
                              S_ISDIR(status.st_mode) && status.st_uid == geteuid())
      mounts_.push_back({kMpsDirectory, PathUnder(root_, kMpsDirectory), true});
    return std::move(mounts_);
  }

 private:
  std::vector<std::string> List(const std::string& directory) const {
    const std::string real = RealPathUnder(seen_root_, directory);
    return real.empty() ? std::vector<std::string>() : ListDirectory(PathUnder(seen_root_, real));
  }

  /// Mounts `file` under `destination`, from the first of the host's `places` that has it.
  void AddFirst(const std::string& destination, const std::string& file,
                const std::vector<std::string>& places, bool writable = false) {
    for (const std::string& place : places) {
      const std::string real = RealPathUnder(seen_root_, place + file);
      if (real.empty()) continue;
      mounts_.push_back({destination + file, PathUnder(root_, real), writable});
      return;
    }
  }

  /// GKE keeps Vulkan's files directly under the driver's root.
  void AddConfig(const std::string& destination, const std::string& file) {
    AddFirst(destination, file, {"/etc", "/usr/local/share", "/usr/share", ""});
  }

  /// Maps each name that the host has for a library of the driver to that library's real path.
  std::map<std::string, std::string> FindLibraries() const {
    std::map<std::string, std::string> libraries;
    for (const std::string& parent : library_directories_) {
      for (const std::string& directory : {parent + "/", parent + "/vdpau/"}) {
        for (const std::string& name : List(directory)) {
          if (!name.contains("nv") && !name.contains("cuda")) continue;
          const std::string real = RealPathUnder(seen_root_, directory + name);
          const auto is_named = [&](std::string_view stem) { return name.starts_with(stem); };
          if (real.ends_with(".so." + version_) ||
              (!real.empty() && std::ranges::any_of(kSeparatelyVersioned, is_named)))
            libraries.try_emplace(name, PathUnder(root_, real));
        }
      }
    }
    return libraries;
  }

  void AddLibraries() {
    std::map<std::string, std::string> libraries = FindLibraries();
    for (const auto& [alias, stem] : kAliases) {
      if (const auto found = libraries.find(fmt::format("{}.{}", stem, version_));
          found != libraries.end())
        libraries.try_emplace(alias, found->second);
    }
    for (const auto& [name, host_path] : libraries) {
      for (const char* directory : kLibraryDirectories)
        mounts_.push_back({fmt::format("{}/{}", directory, name), host_path});
    }
    // Mesa loads a GBM backend from the image's own library directory.
    const auto allocator = libraries.find("libnvidia-allocator.so." + version_);
    if (allocator == libraries.end()) return;
    for (const std::string& directory : {std::string(kNvidiaLibraryDirectory),
                                         fmt::format("/usr/lib/{}-linux-gnu", kArchitecture)})
      mounts_.push_back({directory + "/gbm/nvidia-drm_gbm.so", allocator->second});
  }

  /// The modules keep their paths, because X.Org's config names those paths.
  void AddXorgModules() {
    std::vector<std::string> directories;
    for (const std::string& parent : {library_directories_.front(), std::string("/usr/lib")}) {
      for (const char* child :
           {"/nvidia/xorg/", "/xorg/modules/drivers/", "/xorg/modules/extensions/"})
        if (std::ranges::count(directories, parent + child) == 0)
          directories.push_back(parent + child);
    }
    for (const std::string& directory : directories) {
      for (const std::string& name : List(directory)) {
        if (name == "nvidia_drv.so" || name.starts_with("libglxserver_nvidia.so"))
          AddFirst(directory, name, {directory});
      }
    }
  }

  std::string root_;
  std::string seen_root_;
  std::string version_;
  std::vector<std::string> library_directories_;
  std::vector<FileMapping> mounts_;
};

}  // namespace

std::string_view LibraryVersionOf(const NvidiaInstall& install) {
  constexpr std::string_view kBefore = ".so.";
  const std::size_t at = install.nvml.rfind(kBefore);
  return at == std::string::npos ? "" : std::string_view(install.nvml).substr(at + kBefore.size());
}

std::vector<FileMapping> FindDriverMounts(const std::string& sysroot,
                                          const NvidiaInstall& install) {
  return MountFinder(sysroot, install).Find();
}

}  // namespace gpuward::kube
