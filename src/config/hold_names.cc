#include "config/hold_names.h"

#include <fmt/core.h>

namespace gpuward::config {
namespace {

/// Keeps simulations apart, from each other and from the real GPUs.
std::string SuffixFor(const Node& node) {
  if (node.simulation.empty()) return {};
  // All simulations have the same UUIDs. The library's path has the simulation's directory in it.
  const std::size_t hash = std::hash<std::string>()(node.agent.cuda_library);
  return fmt::format("-{:08x}", static_cast<std::uint32_t>(hash));
}

}  // namespace

std::string DeviceKey(const Node& node, std::string_view uuid) {
  return std::string(uuid) + SuffixFor(node);
}

std::string QueuePrefix(const Node& node) { return "gpuward/queue" + SuffixFor(node) + "/"; }

}  // namespace gpuward::config
