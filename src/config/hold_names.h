// Names the abstract sockets with which `gpuward run --gpus` holds devices. Every release has to
// use the same names, or its callers would not exclude those of another release.
#pragma once

#include <string>
#include <string_view>

#include "model/node.h"

namespace gpuward::config {

/// Returns a name for the GPU or partition that is the same for all users and all their agents.
std::string DeviceKey(const Node& node, std::string_view uuid);

/// Returns the start of the name of each socket in the node's queue for GPUs.
std::string QueuePrefix(const Node& node);

/// Returns the name of the socket on which the holder of the device listens.
inline std::string HoldName(std::string_view device_key) {
  return std::string("gpuward/hold/").append(device_key);
}

}  // namespace gpuward::config
