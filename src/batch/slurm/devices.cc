#include "batch/slurm/devices.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/nvidia_files.h"

namespace gpuward::batch {
namespace {

std::vector<std::string> FilesOf(DeviceRef device, const MigCapabilities& capabilities) {
  const Gpu& gpu = *device.gpu;
  const Partition* partition = device.partition;
  const std::optional<int> minor = gpu.identity.minor;
  if (TraitsOf(gpu.vendor).uses_drm) {
    const std::string node = partition && partition->render_minor
                                 ? fmt::format("renderD{}", *partition->render_minor)
                                 : std::string(AttributeOf(gpu, "render_node"));
    return node.empty() ? std::vector<std::string>() : std::vector{"/dev/dri/" + node};
  }
  if (!minor) return {};
  std::vector<std::string> files{fmt::format("/dev/nvidia{}", *minor)};
  if (partition) {
    std::ranges::move(
        capabilities.FilesOf(*minor, partition->gpu_instance, partition->compute_instance),
        std::back_inserter(files));
  }
  return files;
}

/// Returns the UUID of the device that owns most of `files`, or an empty string. A line of
/// gres.conf may also list shared files, such as /dev/nvidiactl.
std::string UuidOf(std::vector<std::string> files, std::span<const GresDevice> devices) {
  for (std::string& file : files) file = RealPath(file);
  const auto has = [&](const std::string& file) { return std::ranges::count(files, file) > 0; };
  const auto common = [&](const GresDevice& device) {
    return std::ranges::count_if(device.files, has);
  };
  const auto best = std::ranges::max_element(devices, {}, common);
  if (best != devices.end() && common(*best) > 0) {
    if (best->files.size() == 1 || common(*best) > 1) return best->Uuid();
    // The files of a deleted MIG instance must not be mistaken for its whole GPU.
    const bool capabilities =
        std::ranges::any_of(files, [](auto& file) { return file.contains("nvidia-cap"); });
    return capabilities ? "" : best->gpu->identity.uuid;
  }
  for (const GresDevice& device : devices) {
    const Identity& gpu = device.gpu->identity;
    if (TraitsOf(device.gpu->vendor).uses_drm && gpu.minor &&
        has(fmt::format("/dev/dri/card{}", *gpu.minor)))
      return gpu.uuid;
  }
  return {};
}

Vendor VendorDetectedBy(std::string_view method, std::span<const GresDevice> devices) {
  // `full` tries the vendors in the order of gpuward's indices, and stops at the first with a GPU.
  if (method == "full" && !devices.empty()) return devices.front().gpu->vendor;
  if (method == "rsmi") return Vendor::kAmd;
  if (method == "oneapi") return Vendor::kIntel;
  return Vendor::kNvidia;  // The methods `nvml` and `nvidia`.
}

/// Returns the name that Slurm detects, such as "nvidia_a100-sxm4-40gb" or "nvidia_a100_1g.5gb". A
/// configured type must be a substring of that name.
std::string DetectedTypeOf(const GresDevice& device) {
  std::string type = Lower(device.gpu->identity.name);
  if (device.partition != nullptr &&
      TraitsOf(device.gpu->vendor).partitioning == Partitioning::kMig)
    type = type.substr(0, type.find('-')) + "_" + device.partition->profile;
  std::ranges::replace(type, ' ', '_');
  return type;
}

/// Slurm ignores the devices that it detects beyond the node's `Gres=`, such as a display GPU. It
/// keeps the first devices of each type, in the order of their files. Returns an empty list if the
/// types do not determine which devices those are.
std::vector<GresDevice> KeepConfigured(std::vector<GresDevice> devices,
                                       std::vector<GresCount> counts) {
  std::uint64_t total = 0;
  for (const GresCount& entry : counts)
    total += std::min<std::uint64_t>(entry.count, devices.size());
  if (total == 0 || total >= devices.size()) return devices;
  std::ranges::sort(counts, std::greater(), [](const GresCount& c) { return c.type.size(); });
  std::ranges::sort(devices, {}, [](const GresDevice& device) {
    const std::string file = device.files.empty() ? "" : device.files.front();
    const Partition* partition = device.partition;
    return std::tuple(file.size(), file, partition ? partition->gpu_instance : 0,
                      partition ? partition->compute_instance : 0);
  });
  std::vector<GresDevice> taken;
  for (GresDevice& device : devices) {
    const std::string type = DetectedTypeOf(device);
    const auto entry = std::ranges::find_if(
        counts, [&](const GresCount& c) { return c.count > 0 && type.contains(c.type); });
    if (entry == counts.end()) continue;
    --entry->count;
    taken.push_back(std::move(device));
  }
  return taken.size() == total ? taken : std::vector<GresDevice>();
}

/// Slurm sorts detected devices by file, and then sorts those with link data into the driver's
/// order. The method `nvidia` supplies no link data, and since Slurm 23.02.7 MIG instances have
/// none. Devices without link data come last.
std::vector<std::string> InDetectedOrder(std::vector<GresDevice> devices, std::string_view method) {
  std::ranges::sort(devices, {}, [&](const GresDevice& device) {
    const Gpu& gpu = *device.gpu;
    const Partition* partition = device.partition;
    const bool unlinked = TraitsOf(gpu.vendor).uses_nvml && (partition || method == "nvidia");
    return std::tuple(unlinked, unlinked ? gpu.identity.minor : gpu.index,
                      partition ? partition->gpu_instance : 0,
                      partition ? partition->compute_instance : 0);
  });
  std::vector<std::string> uuids;
  uuids.reserve(devices.size());
  for (const GresDevice& device : devices) uuids.push_back(device.Uuid());
  return uuids;
}

std::vector<std::string> DetectedNumbering(const GresFile& gres, std::vector<GresDevice> devices) {
  std::vector<std::string> listed;
  listed.reserve(gres.gpus.size());
  for (const auto& files : gres.gpus) listed.push_back(UuidOf(files, devices));
  const Vendor vendor = VendorDetectedBy(gres.auto_detect, devices);
  std::erase_if(devices, [&](const GresDevice& device) {
    return listed.empty() ? device.gpu->vendor != vendor
                          : std::ranges::count(listed, device.Uuid()) == 0;
  });
  // A GPU that gpuward excludes still has a Slurm number, which would shift the later numbers.
  int next = 0;
  const auto gap = std::ranges::find_if(devices, [&](const GresDevice& device) {
    if (device.gpu->ordinal == next) ++next;
    return device.gpu->ordinal != next - 1;
  });
  if (listed.empty() ? gap != devices.end() : devices.size() != listed.size()) return {};
  if (listed.empty()) devices = KeepConfigured(std::move(devices), gres.counts);

  std::vector<std::string> uuids = InDetectedOrder(devices, gres.auto_detect);
  if (gres.auto_detect != "full") return uuids;
  // `full` means `nvml` if Slurm was built with NVML, and otherwise `nvidia`. A hook cannot tell
  // which, so it trusts only the numbers on which both methods agree.
  const std::vector<std::string> by_file = InDetectedOrder(std::move(devices), "nvidia");
  for (std::size_t number = 0; number < uuids.size(); ++number) {
    if (uuids[number] != by_file[number]) uuids[number].clear();
  }
  return uuids;
}

}  // namespace

std::vector<GresDevice> GresDevicesOf(const Node& node, const std::string& proc_root) {
  const MigCapabilities capabilities(proc_root);
  std::vector<GresDevice> devices;
  const auto add = [&](DeviceRef device) {
    devices.push_back({device, FilesOf(device, capabilities)});
  };
  for (const Gpu& gpu : node.gpus) {
    if (gpu.sample.partitions.empty()) add({&gpu});
    for (const Partition& partition : gpu.sample.partitions) add({&gpu, &partition});
  }
  return devices;
}

std::vector<std::string> SlurmNumbering(const GresFile& gres, const Node& node,
                                        const std::string& proc_root) {
  std::vector<GresDevice> devices = GresDevicesOf(node, proc_root);
  std::erase_if(devices, [](const GresDevice& device) { return !device.gpu->index; });
  if (!gres.auto_detect.empty()) return DetectedNumbering(gres, std::move(devices));
  std::vector<std::string> uuids;
  uuids.reserve(gres.gpus.size());
  for (const auto& files : gres.gpus) uuids.push_back(UuidOf(files, devices));
  return uuids;
}

}  // namespace gpuward::batch
