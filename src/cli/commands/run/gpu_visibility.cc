#include "cli/commands/run/gpu_visibility.h"

#include <algorithm>

#include "base/text/strings.h"
#include "cli/source/gpu_selection.h"
#include "model/allocation.h"

namespace gpuward::cli {
namespace {

using enum library::VisibilityVariable;
using library::DeviceVisibility;
using library::ProcessEnvironment;

constexpr std::string_view kRocmUuidForm = "GPU-0123456789abcdef";
/// An empty mask would show every Intel GPU. A number that no GPU has shows none.
constexpr const char* kMaskForNoGpu = "9999";

const DeviceVisibility& Find(const std::vector<DeviceVisibility>& all, DeviceRef device) {
  return *std::ranges::find(all, device.Uuid(), &DeviceVisibility::uuid);
}

/// Numbers the devices as a runtime does before it applies the variables that the command is given.
std::vector<DeviceVisibility> NumberDevices(const Node& node, ProcessEnvironment environment) {
  for (const auto name : {kCudaVisible, kRocrVisible, kHipVisible, kZeMask})
    environment.variables[static_cast<std::size_t>(name)] = nullptr;
  environment.variables[static_cast<std::size_t>(kZePciOrder)] = "1";
  std::vector<DeviceVisibility> all = DeviceAccessesOf(node);
  library::ResolveVisibility(all, environment);
  return all;
}

std::string NumbersFrom(int first, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += fmt::format("{}{}", i > 0 ? "," : "", first + i);
  return list;
}

/// Returns what names the device in its vendor's variable, or an empty string if that is not known.
/// ROCm has UUIDs only for whole GPUs that have a unique ID, and Level Zero takes no UUIDs.
std::string EntryFor(const DeviceVisibility& device, const ProcessEnvironment& environment) {
  if (TraitsOf(device.vendor).runs_cuda || device.uuid.size() == kRocmUuidForm.size())
    return std::string(device.uuid);
  if (device.ordinal < 0) return {};
  const bool joins_tiles = environment[kZeHierarchy] != nullptr &&
                           environment[kZeHierarchy] == std::string_view("COMPOSITE");
  return NumbersFrom(device.ordinal, joins_tiles ? 1 : std::max(device.tiles, 1));
}

std::vector<DeviceRef> UndividedDevicesOf(const Node& node) {
  std::vector<DeviceRef> devices;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.sample.partitions.empty()) devices.push_back({&gpu});
    for (const Partition& partition : gpu.sample.partitions) devices.push_back({&gpu, &partition});
  }
  return devices;
}

bool IsUnallocated(DeviceRef device) {
  return (device.partition ? device.partition->allocation : device.gpu->allocation) ==
         Allocation::kUnallocated;
}

}  // namespace

std::vector<Candidate> FindCandidates(const Node& node, std::span<const Selector> selectors,
                                      const GpuRequest& request,
                                      const ProcessEnvironment& environment) {
  std::vector<DeviceVisibility> seen = DeviceAccessesOf(node);
  // The library hides such a GPU. Here it has to be named, as the reason why there is no other.
  for (DeviceVisibility& device : seen) device.mig_without_instances = false;
  const char* ambiguous_variable = library::ResolveVisibility(seen, environment);
  const std::vector<DeviceVisibility> numbered = NumberDevices(node, environment);
  const std::vector<DeviceRef> devices = UndividedDevicesOf(node);
  const auto is_own = [&](DeviceRef device) { return IsCallersOwn(device, request); };
  const bool has_own = std::ranges::any_of(devices, is_own);
  // The public snapshot has no claims, but their effect shows in the allocation. A job or a pod
  // that sees no unallocated device is taken to see only the devices that it was given.
  const bool hides_claims = node.processes_shown == ProcessVisibility::kNone;
  const bool sees_only_own =
      hides_claims && (!request.batch_job.id.empty() || !request.pod_name.empty()) &&
      std::ranges::none_of(devices, [&](DeviceRef device) {
        return Find(seen, device).visibility != GPUWARD_HIDDEN && IsUnallocated(device);
      });

  std::vector<Candidate> candidates;
  for (const DeviceRef device : devices) {
    const gpuward_visibility visibility = Find(seen, device).visibility;
    const bool is_selected = std::ranges::any_of(selectors, [&](const Selector& selector) {
      return Matches(selector, *device.gpu) || MatchesUuid(selector, device.Uuid());
    });
    if (!is_selected || visibility == GPUWARD_HIDDEN || has_own != is_own(device)) continue;
    if (!candidates.empty() && candidates.front().device.gpu->vendor != device.gpu->vendor)
      continue;
    Candidate& candidate =
        candidates.emplace_back(device, ObstacleTo(device, request), has_own || sees_only_own);
    if (!candidate.CouldServe()) continue;
    if (hides_claims && !sees_only_own && !candidate.obstacle && !IsUnallocated(device) &&
        !InUse(device.CurrentReadings()))
      candidate.obstacle = {"claimed, but the public snapshot does not say by whom"};
    if (visibility == GPUWARD_AMBIGUOUS && !has_own) {
      candidate.obstacle = {
          fmt::format("cannot tell whether {} names it, so use UUIDs there", ambiguous_variable),
          true};
    } else if (EntryFor(Find(numbered, device), environment).empty()) {
      candidate.obstacle = {"cannot tell which number its runtime gives it", true};
    }
  }
  return candidates;
}

std::vector<VariableChange> VariablesFor(const Node& node, std::span<const DeviceRef> chosen,
                                         const ProcessEnvironment& environment) {
  const std::vector<DeviceVisibility> numbered = NumberDevices(node, environment);
  std::vector<VariableChange> changes;
  const auto set = [&](library::VisibilityVariable name, std::optional<std::string> value) {
    changes.push_back({std::string(EnumName(name)), std::move(value)});
  };
  // HIP reads this variable too, so a value that was meant for other GPUs must not remain.
  set(kCudaVisible, std::nullopt);
  for (const Vendor vendor : kAllValues<Vendor>) {
    if (std::ranges::count(node.gpus, vendor, &Gpu::vendor) == 0) continue;
    std::vector<std::string> entries;
    for (const DeviceRef device : chosen) {
      if (device.gpu->vendor == vendor)
        entries.push_back(EntryFor(Find(numbered, device), environment));
    }
    const std::string list = Join(entries, ",");
    switch (vendor) {
      case Vendor::kNvidia:
        set(kCudaVisible, list);
        break;
      case Vendor::kAmd:
        set(kRocrVisible, list);
        // HIP and OpenCL apply these two after ROCr's variable, to the devices that it has left.
        set(kHipVisible, NumbersFrom(0, static_cast<int>(entries.size())));
        changes.push_back({"GPU_DEVICE_ORDINAL", std::nullopt});
        break;
      case Vendor::kIntel:
        set(kZeMask, list.empty() ? kMaskForNoGpu : list);
        set(kZePciOrder, "1");
        break;
    }
  }
  return changes;
}

}  // namespace gpuward::cli
