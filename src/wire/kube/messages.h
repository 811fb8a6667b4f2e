// What an agent and `gpuward kube` tell each other, besides the snapshot.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gpu.h"

namespace gpuward::wire {

/// What it takes to resolve an index as the agent would, and to find a GPU's files.
struct GpuInventory {
  /// Each with its vendor, numbers and identity only, as a `DeviceFilter` takes them.
  std::vector<Gpu> present = {};
  std::string sysroot = {};
  std::string device_root = {};  ///< Has device files that the host's /dev lacks. May be empty.
};

struct PodClaim {
  std::string gpu_uuid;
  Claim claim;

  bool operator==(const PodClaim&) const = default;
};

/// The whole set, in a file that outlasts a restart of either program.
struct PodClaims {
  static constexpr int kFormatVersion = 1;
  /// After this long without being written again, nobody vouches for them.
  static constexpr std::chrono::minutes kLife{5};

  int format_version = kFormatVersion;
  std::string boot_id = {};
  std::chrono::nanoseconds written_at{};  ///< Since that boot.
  std::vector<PodClaim> claims = {};
};

std::string Encode(const GpuInventory& roll);
std::string Encode(const PodClaims& claims);

/// Safe on any bytes, and none if they are damaged.
std::optional<GpuInventory> DecodeGpuInventory(std::string_view bytes);
std::optional<PodClaims> DecodePodClaims(std::string_view bytes);

}  // namespace gpuward::wire
