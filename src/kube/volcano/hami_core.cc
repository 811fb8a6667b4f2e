#include "kube/volcano/hami_core.h"

#include <filesystem>

#include "base/system/file.h"

namespace gpuward::kube::volcano {
namespace {

constexpr const char* kLibraryInContainer = "/usr/local/vgpu/libvgpu.so";
constexpr std::chrono::minutes kNewDirectoryGrace{1};

std::string LibraryOf(const config::VolcanoPolicy& policy) {
  return policy.hook_path + "/libvgpu.so";
}
std::string ContainersOf(const config::VolcanoPolicy& policy) {
  return policy.hook_path + "/vgpu/containers";
}

/// Creates a directory that a container of any user can write to.
Result<FileMapping> OpenDirectory(const char* path, const std::string& host_path) {
  TRY(MakeDirectories(DirectoryOf(host_path), 0755));
  TRY(MakeDirectories(host_path, 0777));
  return FileMapping{path, host_path, true};
}

Result<> AddHamiCore(ContainerEdits& edits, const VgpuPod& pod, const PodContainer& container,
                     const config::VolcanoPolicy& policy) {
  TRY(CheckHamiCore(policy));
  edits.environment["CUDA_DEVICE_MEMORY_SHARED_CACHE"] =
      fmt::format("/tmp/vgpu/{}.cache", pod.owner.id);
  edits.mounts = {{kLibraryInContainer, LibraryOf(policy)},
                  TRY(OpenDirectory("/tmp/vgpu", fmt::format("{}/{}_{}", ContainersOf(policy),
                                                             pod.owner.id, container.name))),
                  TRY(OpenDirectory("/tmp/vgpulock", policy.hook_path + "/vgpu/lock"))};
  if (container.uncontrolled) return {};
  const std::string preload = policy.hook_path + "/ld.so.preload";
  if (!Exists(preload)) TRY(ReplaceFile(preload, fmt::format("{}\n", kLibraryInContainer), 0644));
  edits.mounts.push_back({"/etc/ld.so.preload", preload});
  return {};
}

}  // namespace

Result<> CheckHamiCore(const config::VolcanoPolicy& policy) {
  if (policy.enforcement != config::ShareEnforcement::kHamiCore ||
      ReadFileStamp(LibraryOf(policy)).size > 0)
    return {};
  return Fail(
      fmt::format("there is no {}, so nothing would limit a pod to its share", LibraryOf(policy)),
      "put HAMi-core's library there, or set kube.volcano.enforcement to evict, which needs no "
      "library, or to none");
}

Result<ContainerEdits> LimitsFor(const VgpuPod& pod, const PodContainer& container,
                                 std::span<const VgpuShare> shares,
                                 const config::VolcanoPolicy& policy) {
  ContainerEdits edits;
  for (std::size_t i = 0; i < shares.size(); ++i)
    edits.environment[fmt::format("CUDA_DEVICE_MEMORY_LIMIT_{}", i)] =
        fmt::format("{}m", shares[i].memory_units * policy.memory_factor);
  edits.environment["CUDA_DEVICE_SM_LIMIT"] = std::to_string(shares.front().cores);
  if (policy.memory_scaling > 1 || policy.core_scaling > 1)
    edits.environment["CUDA_OVERSUBSCRIBE"] = "true";
  if (!policy.limits_cores) edits.environment["GPU_CORE_UTILIZATION_POLICY"] = "disable";
  if (policy.enforcement == config::ShareEnforcement::kHamiCore)
    TRY(AddHamiCore(edits, pod, container, policy));
  return edits;
}

void SweepDirectories(const config::VolcanoPolicy& policy, const std::set<std::string>& uids) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  for (const std::string& name : ListDirectory(ContainersOf(policy))) {
    const std::string path = fmt::format("{}/{}", ContainersOf(policy), name);
    const bool in_use =
        uids.contains(name.substr(0, name.find('_'))) ||
        now - std::chrono::nanoseconds(ReadFileStamp(path).modified_ns) < kNewDirectoryGrace;
    std::error_code ignored;
    if (!in_use) std::filesystem::remove_all(path, ignored);
  }
}

}  // namespace gpuward::kube::volcano
