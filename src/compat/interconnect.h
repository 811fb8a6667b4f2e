// Describes how a GPU is connected: its NVLink ports, its PCIe paths to other GPUs, and its nearest
// CPUs. The nvidia-smi and NVML fronts share this code. It allocates nothing, and any thread may
// call it. A partition has the connections of its GPU.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "compat/device_listing.h"

namespace gpuward {
enum class PcieDistance : std::uint8_t;
}

namespace gpuward::compat {

/// The numbers of a GPU's NVLink ports, or the reason why they are not known.
struct LinkPorts {
  gpuward_status status;  ///< `GPUWARD_NOT_SUPPORTED` if the GPU has no ports, or MIG hides them.
  std::span<const std::uint8_t> numbers;

  bool Contains(unsigned port) const { return std::ranges::find(numbers, port) != numbers.end(); }
};

LinkPorts LinkPortsOf(const gpuward_device& device);

/// Returns whether the link of a port is up. Returns nothing if the agent does not collect the
/// topology, and only some of the GPU's links are up.
std::optional<bool> IsLinkUp(const gpuward_device& device, unsigned port);

/// The device at the far end of an NVLink.
struct LinkEnd {
  nvml::LinkPeer type;
  /// A switch, and a GPU that is not in the listing, have the address FFFFFFFF:FF:FF.0. NVML gives
  /// that address to a far end that it cannot see on PCIe.
  nvml::PciInfo pci;
};

/// Returns nothing if the link is down, or its far end is not known.
std::optional<LinkEnd> FarEndOf(const gpuward_device& device, unsigned port,
                                const DeviceListing& listing);

/// Returns how many of the GPU's NVLinks lead to a switch, or nothing if that is not known.
std::optional<unsigned> SwitchLinksOf(const gpuward_device& device);

/// Returns how many NVLinks join two GPUs, directly or through switches.
unsigned LinksBetween(const gpuward_device& a, const gpuward_device& b);

/// Returns NVML's name for a distance on PCIe, or nothing if the distance is not known.
std::optional<nvml::TopologyLevel> LevelOf(PcieDistance distance);

/// Returns what lies between two GPUs on PCIe, or nothing if that is not known.
std::optional<nvml::TopologyLevel> PcieLevelBetween(const gpuward_device& a,
                                                    const gpuward_device& b);

/// Returns the nearest CPUs as in "0-47,96-143", or an empty string if they are not known.
const char* NearestCpusOf(const gpuward_device& device);
bool IsNearCpu(const gpuward_device& device, unsigned cpu);
std::optional<unsigned> NearestNumaNodeOf(const gpuward_device& device);

/// A bit error ratio as NVIDIA's tools give it: `mantissa` times 10 to the power of `-exponent`.
struct ErrorRatio {
  unsigned mantissa;
  unsigned exponent;
};

/// A ratio of 0 becomes 15e-255, which is how the driver says that a link has had no errors.
ErrorRatio SplitErrorRatio(double ratio);

}  // namespace gpuward::compat
