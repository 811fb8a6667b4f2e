#include "compat/device_listing.h"

#include <climits>
#include <cstdio>
#include <cstring>
#include <utility>

#include "library/off_switch.h"
#include "library/stored_tables.h"

namespace gpuward::compat {
namespace {

using enum Metric;

std::optional<nvml::PciInfo> ParseAddress(const char* address) {
  nvml::PciInfo pci{};
  const bool has_domain = std::ranges::count(std::string_view(address), ':') == 2;
  const bool parsed =
      has_domain ? std::sscanf(address, "%x:%x:%x.", &pci.domain, &pci.bus, &pci.device) == 3
                 : std::sscanf(address, "%x:%x.", &pci.bus, &pci.device) == 2;
  const char* dot = std::strchr(address, '.');
  if (!parsed || (dot ? dot[1] < '0' || dot[1] > '7' || dot[2] != '\0' : !has_domain))
    return std::nullopt;
  const char function = dot ? dot[1] : '0';
  std::snprintf(pci.bus_id.data(), pci.bus_id.size(), "%08X:%02X:%02X.%c", pci.domain, pci.bus,
                pci.device, function);
  std::snprintf(pci.bus_id_legacy.data(), pci.bus_id_legacy.size(), "%04X:%02X:%02X.%c", pci.domain,
                pci.bus, pci.device, function);
  return pci;
}

}  // namespace

// NOLINTNEXTLINE(*-member-init): only `size_` entries are ever read.
DeviceListing::DeviceListing(const Snapshot& snapshot, bool flat, VendorFilter vendors)
    : flat_(flat),
      nvidia_only_(vendors == VendorFilter::kNvidia ||
                   (vendors == VendorFilter::kNvidiaIfAny &&
                    std::ranges::any_of(snapshot.Gpus(), [](const auto* gpu) {
                      return IsNvidia(*gpu) && gpu->reachable != 0;
                    }))) {
  // A container's GPUs are numbered from 0. On the host, the GPUs keep the agent's indices, so an
  // excluded GPU leaves a gap.
  const bool renumber =
      flat || std::ranges::any_of(snapshot.Gpus(), [&](const auto* gpu) {
        return gpu->index >= 0 && gpu->reachable == 0 && (!nvidia_only_ || IsNvidia(*gpu));
      });
  for (const gpuward_device* device : flat ? snapshot.Visible() : snapshot.Gpus()) {
    if (device->index < 0 || !PassesFilters(*device) || size_ == entries_.size()) continue;
    entries_[size_] = {device, renumber ? static_cast<int>(size_) : device->index};
    ++size_;
  }
}

bool DeviceListing::PassesFilters(const gpuward_device& device) const {
  return device.reachable != 0 && (!nvidia_only_ || IsNvidia(device)) &&
         (!flat_ || device.visibility != GPUWARD_HIDDEN);
}

const char* DeviceListing::Version(const char* key) const {
  return size_ == 0 ? "" : gpuward_text(entries_[0].device, key);
}

bool IsFlatListingRequested() { return library::IsVariableTrue("GPUWARD_COMPAT_FLAT"); }

bool IsNvidia(const gpuward_device& device) { return device.vendor == std::string_view("nvidia"); }

const char* GpuInstanceProfileOf(const gpuward_device& instance) {
  const char* unit = instance.profile + std::strspn(instance.profile, "0123456789");
  return std::string_view(unit).starts_with("c.") ? unit + 2 : instance.profile;
}

gpuward_status ProcessListStatus(const gpuward_device& device) {
  const auto partitions = PartitionsOf(&device);
  const auto is_reachable = [](const gpuward_device* partition) {
    return partition->reachable != 0;
  };
  if (std::ranges::all_of(partitions, is_reachable) ||
      std::ranges::none_of(partitions, is_reachable))
    return gpuward_processes_status(&device);
  for (const gpuward_device* partition : partitions) {
    const gpuward_status status = gpuward_processes_status(partition);
    if (is_reachable(partition) && status != GPUWARD_OK) return status;
  }
  return GPUWARD_OK;
}

gpuward_reading ValueOf(const gpuward_device& device, Metric metric) {
  const auto read = [](const gpuward_device* of, Metric wanted) {
    return gpuward_read(of, std::to_underlying(wanted));
  };
  const gpuward_reading own = read(&device, metric);
  if (own.status != GPUWARD_NOT_SUPPORTED) return own;
  if (!device.parent) return metric == kTemperature ? read(&device, kHotspotTemperature) : own;
  switch (metric) {
    case kUtilization:
      return read(&device, kEngineActive);
    case kMemoryBusy:
      return read(&device, kDramActive);
    case kEncoderUtilization:
    case kDecoderUtilization:
    case kMemoryUsed:
    case kMemoryReserved:
    case kMemoryFree:
    case kMemoryTotal:
    case kBar1Used:
    case kBar1Total:
    case kPartitioningEnabled:
    case kRunningProcesses:
      return own;
    default:
      return ValueOf(*device.parent, metric);
  }
}

std::array<char, nvml::kTextBufferBytes> NameOf(const gpuward_device& device) {
  std::array<char, nvml::kTextBufferBytes> name{};
  const char* separator = IsNvidia(device) ? " MIG " : " ";
  std::snprintf(name.data(), name.size(), "%s%s%s", *device.name == '\0' ? "Unknown" : device.name,
                device.parent ? separator : "", device.profile);
  return name;
}

std::optional<nvml::PciInfo> PciOf(const gpuward_device& device) {
  std::optional<nvml::PciInfo> pci = ParseAddress(device.pci_address);
  if (!pci) return std::nullopt;
  unsigned vendor = 0;
  unsigned model = 0;
  if (std::sscanf(device.pci_id, "%x:%x", &vendor, &model) == 2)
    pci->pci_device_id = model << 16 | vendor;
  const double subsystem = library::ReadProperty(device, Property::kPciSubsystemId).value;
  if (subsystem >= 0 && subsystem <= UINT_MAX)
    pci->pci_subsystem_id = static_cast<unsigned>(subsystem);
  return pci;
}

bool HasPciAddress(const gpuward_device& device, const char* address) {
  const auto ours = ParseAddress(device.pci_address);
  const auto theirs = ParseAddress(address);
  return ours && theirs && ours->bus_id == theirs->bus_id;
}

gpuward_reading ClockEventsOf(const gpuward_device& device) {
  // The catalogue lists these metrics in the order of NVML's bits.
  constexpr int kFirst = std::to_underlying(kThrottleIdle);
  static_assert(nvml::kClocksDisplay == 1U << (std::to_underlying(kThrottleDisplayClock) - kFirst));
  gpuward_reading mask = ValueOf(device, kThrottlePowerCap);
  mask.value = 0;
  for (int bit = 0; 1U << bit <= nvml::kClocksDisplay; ++bit)
    mask.value += ValueOf(device, static_cast<Metric>(kFirst + bit)).value == 1 ? 1 << bit : 0;
  return mask;
}

}  // namespace gpuward::compat
