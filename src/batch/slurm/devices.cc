#include "batch/slurm/devices.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/nvidia_files.h"

namespace gpuward::cli {
namespace {

std::vector<std::string> FilesOf(const Gpu& gpu, const Partition* partition,
                                 const MigCapabilities& capabilities) {
  const std::optional<int> minor = gpu.identity.minor;
  if (gpu.vendor != Vendor::kNvidia) {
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

/// The device that has the most of the files. A line may add others, such as /dev/nvidiactl.
std::string UuidOf(std::vector<std::string> files, std::span<const Device> devices) {
  for (std::string& file : files) file = RealPath(file);
  const auto has = [&](const std::string& file) { return std::ranges::count(files, file) > 0; };
  const auto common = [&](const Device& device) {
    return std::ranges::count_if(device.files, has);
  };
  const auto best = std::ranges::max_element(devices, {}, common);
  if (best != devices.end() && common(*best) > 0) {
    if (best->files.size() == 1 || common(*best) > 1) return best->Uuid();
    // A MIG instance that is no more must not pass for its GPU.
    const bool capabilities =
        std::ranges::any_of(files, [](auto& file) { return file.contains("nvidia-cap"); });
    return capabilities ? "" : best->gpu->identity.uuid;
  }
  for (const Device& device : devices) {
    const Identity& gpu = device.gpu->identity;
    if (device.gpu->vendor != Vendor::kNvidia && gpu.minor &&
        has(fmt::format("/dev/dri/card{}", *gpu.minor)))
      return gpu.uuid;
  }
  return {};
}

Vendor VendorDetectedBy(std::string_view method, std::span<const Device> devices) {
  // It tries the vendors in the order of our indices, and stops at the first that has a GPU.
  if (method == "full" && !devices.empty()) return devices.front().gpu->vendor;
  if (method == "rsmi") return Vendor::kAmd;
  return method == "oneapi" ? Vendor::kIntel : Vendor::kNvidia;
}

/// What a configured type must be a part of: "nvidia_a100-sxm4-40gb", "nvidia_a100_1g.5gb".
std::string DetectedTypeOf(const Device& device) {
  std::string type = Lower(device.gpu->identity.name);
  if (device.partition && device.gpu->vendor == Vendor::kNvidia)
    type = type.substr(0, type.find('-')) + "_" + device.partition->profile;
  std::ranges::replace(type, ' ', '_');
  return type;
}

/// Slurm ignores what it detects beyond the node's `Gres=`, such as a GPU for the display. Of each
/// type it takes the first by file. Empty if the types do not tell which those are.
std::vector<Device> Configured(std::vector<Device> devices, std::vector<GpuCount> counts) {
  std::uint64_t total = 0;
  for (const GpuCount& entry : counts)
    total += std::min<std::uint64_t>(entry.count, devices.size());
  if (total == 0 || total >= devices.size()) return devices;
  std::ranges::sort(counts, std::greater(), [](const GpuCount& c) { return c.type.size(); });
  std::ranges::sort(devices, {}, [](const Device& device) {
    const std::string file = device.files.empty() ? "" : device.files.front();
    const Partition* partition = device.partition;
    return std::tuple(file.size(), file, partition ? partition->gpu_instance : 0,
                      partition ? partition->compute_instance : 0);
  });
  std::vector<Device> taken;
  for (Device& device : devices) {
    const std::string type = DetectedTypeOf(device);
    const auto entry = std::ranges::find_if(
        counts, [&](const GpuCount& c) { return c.count > 0 && type.contains(c.type); });
    if (entry == counts.end()) continue;
    --entry->count;
    taken.push_back(std::move(device));
  }
  return taken.size() == total ? taken : std::vector<Device>();
}

/// Slurm sorts what it detects by file, and then what has links by the driver's own order. With
/// `nvidia` nothing has, and since 23.02.7 no MIG instance, so those come last.
std::vector<std::string> InDetectedOrder(std::vector<Device> devices, std::string_view method) {
  std::ranges::sort(devices, {}, [&](const Device& device) {
    const Gpu& gpu = *device.gpu;
    const Partition* partition = device.partition;
    const bool unlinked = gpu.vendor == Vendor::kNvidia && (partition || method == "nvidia");
    return std::tuple(unlinked, unlinked ? gpu.identity.minor : gpu.index,
                      partition ? partition->gpu_instance : 0,
                      partition ? partition->compute_instance : 0);
  });
  std::vector<std::string> uuids;
  uuids.reserve(devices.size());
  for (const Device& device : devices) uuids.push_back(device.Uuid());
  return uuids;
}

std::vector<std::string> DetectedNumbering(const GresFile& gres, std::vector<Device> devices) {
  std::vector<std::string> listed;
  listed.reserve(gres.gpus.size());
  for (const auto& files : gres.gpus) listed.push_back(UuidOf(files, devices));
  const Vendor vendor = VendorDetectedBy(gres.auto_detect, devices);
  std::erase_if(devices, [&](const Device& device) {
    return listed.empty() ? device.gpu->vendor != vendor
                          : std::ranges::count(listed, device.Uuid()) == 0;
  });
  // A GPU that gpuward does not show still has a number, and would shift the later ones.
  int next = 0;
  const auto gap = std::ranges::find_if(devices, [&](const Device& device) {
    if (device.gpu->ordinal == next) ++next;
    return device.gpu->ordinal != next - 1;
  });
  if (listed.empty() ? gap != devices.end() : devices.size() != listed.size()) return {};
  if (listed.empty()) devices = Configured(std::move(devices), gres.counts);

  std::vector<std::string> uuids = InDetectedOrder(devices, gres.auto_detect);
  if (gres.auto_detect != "full") return uuids;
  // That is `nvml` if Slurm was built with it and else `nvidia`, and a hook cannot tell which.
  const std::vector<std::string> by_file = InDetectedOrder(std::move(devices), "nvidia");
  for (std::size_t number = 0; number < uuids.size(); ++number) {
    if (uuids[number] != by_file[number]) uuids[number].clear();
  }
  return uuids;
}

}  // namespace

std::vector<Device> DevicesOf(const Node& node, const std::string& proc_root) {
  const MigCapabilities capabilities(proc_root);
  std::vector<Device> devices;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.sample.partitions.empty())
      devices.push_back({&gpu, nullptr, FilesOf(gpu, nullptr, capabilities)});
    for (const Partition& partition : gpu.sample.partitions)
      devices.push_back({&gpu, &partition, FilesOf(gpu, &partition, capabilities)});
  }
  return devices;
}

std::vector<std::string> SlurmNumbering(const GresFile& gres, const Node& node,
                                        const std::string& proc_root) {
  std::vector<Device> devices = DevicesOf(node, proc_root);
  std::erase_if(devices, [](const Device& device) { return !device.gpu->index; });
  if (!gres.auto_detect.empty()) return DetectedNumbering(gres, std::move(devices));
  std::vector<std::string> uuids;
  uuids.reserve(gres.gpus.size());
  for (const auto& files : gres.gpus) uuids.push_back(UuidOf(files, devices));
  return uuids;
}

}  // namespace gpuward::cli
