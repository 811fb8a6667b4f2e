// Lists and describes devices as NVIDIA's tools would for this process. The nvidia-smi and NVML
// fronts share this code. Like libgpuward, it needs only libc, and any thread may call it.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "gpuward/gpuward.hpp"
#include "model/catalogue/metric.h"
#include "nvml/types.h"

namespace gpuward::compat {

/// A device, and the index that a front shows for it.
struct ListingEntry {
  const gpuward_device* device;  ///< A GPU, or in a flat listing also a partition.
  int index;
};

/// The devices that a front shows. It points into a snapshot, which must outlive it.
class DeviceListing {
 public:
  /// Selects the vendors to list. `kNvidiaIfAny` lists only NVIDIA's GPUs if one is reachable, and
  /// otherwise all GPUs.
  enum class VendorFilter { kAll, kNvidiaIfAny, kNvidia };

  /// Lists the reachable GPUs, because NVIDIA's tools ignore CUDA's variables. If `flat` is true,
  /// it instead lists the partitions and GPUs that are visible to this process, in the order of
  /// their ordinals. GPUs that have vanished are left out.
  DeviceListing(const Snapshot& snapshot, bool flat, VendorFilter vendors);

  std::span<const ListingEntry> Entries() const { return {entries_.data(), size_}; }
  /// Returns whether the device passes the listing's filters, even if it has vanished.
  bool PassesFilters(const gpuward_device& device) const;
  bool IsFlat() const { return flat_; }

  /// Returns a software version that the first listed device reports, for a key such as
  /// "driver_version" or "cuda_version". Returns an empty string if the version is not known.
  const char* Version(const char* key) const;

 private:
  std::array<ListingEntry, 1024> entries_;
  std::size_t size_ = 0;
  bool flat_;
  bool nvidia_only_;
};

/// Returns whether GPUWARD_COMPAT_FLAT asks the fronts to show partitions as if they were GPUs.
bool IsFlatListingRequested();

bool IsNvidia(const gpuward_device& device);

/// Returns whether the GPU has MIG instances. AMD's partitions do not count, because they have no
/// MIG IDs or profiles.
inline bool HasMigInstances(const gpuward_device& gpu) {
  return IsNvidia(gpu) && gpu.partition_count > 0;
}

/// Returns the profile of a MIG instance's GPU instance. That is "3g.40gb" both for an instance of
/// that profile and for one of "1c.3g.40gb", which has a part of its GPU instance.
const char* GpuInstanceProfileOf(const gpuward_device& instance);

inline bool IsLost(const gpuward_device& device) {
  return device.health == std::string_view("lost");
}

/// Works like `gpuward_processes_status`, but if only some of a GPU's partitions are reachable, it
/// considers only those partitions.
gpuward_status ProcessListStatus(const gpuward_device& device);

/// Reads a metric, with the fallbacks that the fronts use. A GPU with no edge sensor reports its
/// hotspot as its temperature. A partition reports its GPU's temperature, power and clocks, but
/// only its own utilization and memory.
gpuward_reading ValueOf(const gpuward_device& device, Metric metric);

/// Returns the name that NVML would report, such as "NVIDIA H100 80GB HBM3 MIG 1g.10gb".
std::array<char, nvml::kTextBufferBytes> NameOf(const gpuward_device& device);

std::optional<nvml::PciInfo> PciOf(const gpuward_device& device);

/// Returns whether the device is at `address`, in either letter case. The domain of `address` may
/// have any number of digits, and either the domain or the function may be omitted.
bool HasPciAddress(const gpuward_device& device, const char* address);

/// Returns NVML's bit mask of the reasons why the clocks are lowered.
gpuward_reading ClockEventsOf(const gpuward_device& device);

}  // namespace gpuward::compat
