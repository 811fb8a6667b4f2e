// The GPUs as NVIDIA's tools would list them to this process. Like libgpuward it needs only libc.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "gpuward/gpuward.hpp"
#include "model/catalogue/metric.h"
#include "nvml/types.h"

namespace gpuward::compat {

struct Entry {
  const gpuward_device* device;  ///< A GPU, unless the roll is flat.
  int index;
};

class Roll {
 public:
  enum class Vendors { kAll, kNvidiaIfAny, kNvidia };

  /// Those that are reachable, as CUDA's variables mean nothing to these tools. If `flat`, the
  /// caller's own partitions and GPUs instead, in the order of their ordinals. Lost ones are left
  /// out.
  Roll(const Snapshot& snapshot, bool flat, Vendors vendors);

  std::span<const Entry> Entries() const { return {entries_.data(), size_}; }
  /// Whether it would be listed, had it not vanished.
  bool Admits(const gpuward_device& device) const;
  bool IsFlat() const { return flat_; }

  /// Of the driver, or of CUDA: NVIDIA's if there is one. Empty if it is not known.
  const char* Version(const char* key) const;

 private:
  std::array<Entry, 1024> entries_;
  std::size_t size_ = 0;
  bool flat_;
  bool nvidia_only_;
};

/// GPUWARD_COMPAT_FLAT.
bool IsFlatWanted();

bool IsNvidia(const gpuward_device& device);

/// Whether it has MIG instances to show. AMD's partitions have no such IDs or profiles.
inline bool HasInstances(const gpuward_device& gpu) {
  return IsNvidia(gpu) && gpu.partition_count > 0;
}

inline bool IsLost(const gpuward_device& device) {
  return device.health == std::string_view("lost");
}

/// Like `gpuward_processes_status`, for the partitions that the caller has been given.
gpuward_status ProcessListStatus(const gpuward_device& device);

/// A GPU with no edge sensor gives its hottest spot as its temperature. A partition has its GPU's
/// temperature, power and clocks, but only its own load and memory.
gpuward_reading ValueOf(const gpuward_device& device, Metric metric);

/// "NVIDIA H100 80GB HBM3 MIG 1g.10gb" for an instance.
std::array<char, nvml::kLongestText> NameOf(const gpuward_device& device);

std::optional<nvml::PciInfo> PciOf(const gpuward_device& device);

/// With any number of digits in the domain, in either case. The domain or the function may be left
/// out.
bool HasPciAddress(const gpuward_device& device, const char* address);

/// NVML's mask of the reasons that hold the clocks down.
gpuward_reading ClockEventsOf(const gpuward_device& device);

}  // namespace gpuward::compat
