// Finds GPUs and MIG instances, which DCGM (NVIDIA's Data Center GPU Manager) calls entities, by
// the IDs that DCGM gives them. These functions keep no state.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/device_ref.h"
#include "model/node.h"

namespace gpuward::compat::dcgmi {

/// A GPU or MIG instance with its DCGM ID. It points into the `Node` that it was found in. If the
/// node does not have the device, `gpu` is null and only `uuid` is set.
struct ResolvedEntity : DeviceRef {
  /// Returns the name that a group's listing shows, such as "GPU 0" or "GPU_I 7". Returns the UUID
  /// if the entity has no ID.
  std::string Name() const;

  std::string uuid;
  std::optional<int> id = {};
};

/// Returns the UUIDs of all GPUs, including the GPUs that have vanished.
std::vector<std::string> AllGpus(const Node& node);

/// Returns an entity for each UUID, in the node's order. An instance follows its GPU, and unknown
/// UUIDs come last.
std::vector<ResolvedEntity> ResolveEntities(const Node& node, std::span<const std::string> uuids);

/// One NVLink port of a GPU.
struct LinkEntity {
  const Gpu* gpu;
  int port;
};

/// Removes the items such as "gpu_link:0:5" and "gpu_link:{0-1}:*" from the list, and returns their
/// links.
Result<std::vector<LinkEntity>> TakeLinks(const Node& node, std::string& list);

/// Returns the GPU that has this DCGM ID, or null.
const Gpu* GpuWithId(const Node& node, int id);

/// Parses a list such as "0,gpu:1,{2-3},i:7,0/*,GPU-8f6b1c2d" into UUIDs, without duplicates.
Result<std::vector<std::string>> ParseEntities(const Node& node, std::string_view list);

}  // namespace gpuward::compat::dcgmi
