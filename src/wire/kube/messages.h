// The data that an agent and `gpuward kube` exchange, apart from the snapshot. Any thread may call
// these functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gpu.h"

namespace gpuward::wire {

/// The agent's list of the node's GPUs. `gpuward kube` uses it to resolve a GPU's index as the
/// agent would, and to find the GPU's device files.
struct GpuInventory {
  /// Only each GPU's vendor, index, ordinal and identity are sent, which is all that a filter
  /// needs.
  std::vector<Gpu> present = {};
  std::string sysroot = {};
  std::string device_root = {};  ///< Holds device files that the host's /dev lacks, if set.
};

/// Says that Kubernetes has given a GPU, or a part of it, to a pod.
struct PodClaim {
  std::string gpu_uuid;
  Claim claim;
  std::string workload = {};  ///< What owns the pod, such as "Deployment/web", if that is known.
  /// The pod is evicted if the container keeps more than this much of the device's memory.
  std::optional<double> eviction_limit_bytes = {};

  bool operator==(const PodClaim&) const = default;
};

/// All of the node's pod claims. `gpuward kube` writes them to a file for the agent, so that they
/// outlast a restart of either program.
struct PodClaims {
  static constexpr int kFormatVersion = 1;
  /// The claims expire if the file is not written again within this time.
  static constexpr std::chrono::minutes kMaxAge{5};

  int format_version = kFormatVersion;
  std::string boot_id = {};
  std::chrono::nanoseconds written_at{};  ///< The time since the boot that `boot_id` names.
  std::vector<PodClaim> claims = {};
};

std::string Encode(const GpuInventory& inventory);
std::string Encode(const PodClaims& claims);

/// These decode untrusted bytes, and return nothing if the bytes are damaged.
std::optional<GpuInventory> DecodeGpuInventory(std::string_view bytes);
std::optional<PodClaims> DecodePodClaims(std::string_view bytes);

}  // namespace gpuward::wire
