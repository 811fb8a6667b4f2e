// Encodes and decodes the annotations that Volcano's scheduler and device plugin write on nodes and
// pods. These are pure functions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::kube::volcano {

inline constexpr std::string_view kRegister = "volcano.sh/node-vgpu-register";
inline constexpr std::string_view kHandshake = "volcano.sh/node-vgpu-handshake";
inline constexpr std::string_view kNodeLock = "hamivgpu";
inline constexpr std::string_view kAssignedNode = "volcano.sh/vgpu-node";
inline constexpr std::string_view kAssignedTime = "volcano.sh/vgpu-time";
inline constexpr std::string_view kAssigned = "volcano.sh/vgpu-ids-new";
inline constexpr std::string_view kToAllocate = "volcano.sh/devices-to-allocate";
inline constexpr std::string_view kBindPhase = "volcano.sh/bind-phase";

/// One GPU in the node's `kRegister` annotation, from which the scheduler learns of it.
struct RegisteredGpu {
  std::string uuid;
  int split_count;
  std::int64_t memory_units;
  std::string model;
};

/// Returns the value of `kRegister`. Each entry has exactly six fields, even if a model's name
/// contains separators.
std::string EncodeRegister(std::span<const RegisteredGpu> gpus);
/// Parses the value of `kRegister`, and skips the entries that are malformed.
std::vector<RegisteredGpu> DecodeRegister(std::string_view text);

/// The part of one GPU that the scheduler has given to a container.
struct VgpuShare {
  std::string uuid;
  std::string type;
  std::int64_t memory_units;
  std::int64_t cores;  ///< The share of the cores in percent, or 0 for no limit.

  bool operator==(const VgpuShare&) const = default;
};

/// Has one list for each container. A container's list may be empty.
using VgpuShares = std::vector<std::vector<VgpuShare>>;

/// Returns no value if the text is malformed.
std::optional<VgpuShares> DecodeShares(std::string_view text);
std::string EncodeShares(const VgpuShares& shares);

}  // namespace gpuward::kube::volcano
