// What Volcano's scheduler and its device plugin write on nodes and pods.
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

/// A GPU as the scheduler is told of it.
struct Registration {
  std::string uuid;
  int split_count;
  std::int64_t memory_units;
  std::string model;
};

/// Whatever a model's name holds, each has its six fields.
std::string EncodeRegister(std::span<const Registration> gpus);
/// Skips the entries that are malformed.
std::vector<Registration> DecodeRegister(std::string_view text);

/// What a container has of one GPU.
struct Share {
  std::string uuid;
  std::string type;
  std::int64_t memory_units;
  std::int64_t cores;  ///< In percent. 0 means no limit.

  bool operator==(const Share&) const = default;
};

/// A list for each container, which may be empty.
using Shares = std::vector<std::vector<Share>>;

/// None if it is malformed.
std::optional<Shares> DecodeShares(std::string_view text);
std::string EncodeShares(const Shares& shares);

}  // namespace gpuward::kube::volcano
