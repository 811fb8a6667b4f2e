// GPUs and MIG instances under the numbers that DCGM gives them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/node.h"

namespace gpuward::compat::dcgmi {

/// Points into the node that it was found in.
struct Entity {
  /// "GPU 0" or "GPU_I 7", as in a group. One that has no number goes by its UUID.
  std::string Name() const;

  std::string uuid;
  std::optional<int> id = {};
  const Gpu* gpu = nullptr;  ///< Null if the node no longer has the GPU or the instance.
  const Partition* instance = nullptr;
};

/// The UUIDs of the GPUs, with those that have vanished.
std::vector<std::string> AllGpus(const Node& node);

/// One for each UUID, in the node's order: an instance follows its GPU, and the unknown come last.
std::vector<Entity> Resolve(const Node& node, std::span<const std::string> uuids);

/// The UUIDs, each once, of a list like "0,gpu:1,{2-3},i:7,0/*,GPU-8f6b1c2d".
Result<std::vector<std::string>> ParseEntities(const Node& node, std::string_view list);

}  // namespace gpuward::compat::dcgmi
