#include "config/hold_names.h"

#include <fmt/core.h>

namespace gpuward::config {

std::string DeviceKey(const Node& node, std::string_view uuid) {
  if (node.simulation.empty()) return std::string(uuid);
  // All simulations have the same UUIDs. The library's path has the simulation's directory in it.
  const std::size_t hash = std::hash<std::string>()(node.agent.cuda_library);
  return fmt::format("{}-{:08x}", uuid, static_cast<std::uint32_t>(hash));
}

}  // namespace gpuward::config
