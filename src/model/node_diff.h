// Compares the nodes of a fleet that have the same GPUs. Messages hold the numbers of these enums,
// so add new values only at the end of an enum.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/fleet.h"

namespace gpuward {

enum class ComparedProperty : std::uint8_t {
  kDriver,
  kVbios,
  kEccMode,
  kPowerLimit,
  kLinksUp,
  kPcieLanes,
  kPcieMaxGeneration,
};
constexpr auto EnumNamesOf(ComparedProperty) {
  return NameList("driver_version", "vbios_version", "ecc_mode", "power_limit", "links_up",
                  "pcie_lanes", "pcie_max_generation");
}

enum class NotComparedReason : std::uint8_t {
  kNotConnected,
  kNoPeer,  ///< No other node of the group is connected.
  kGpuUnavailable,
  kOldAgent,
  kIdleLink,     ///< The PCIe link is narrow, which may only be to save power.
  kNotReported,  ///< The GPU is asleep, or lacks the property.
};
constexpr auto EnumNamesOf(NotComparedReason) {
  return NameList("not_connected", "no_peer", "gpu_unavailable", "old_agent", "idle_link",
                  "not_reported");
}

/// Some of a node's GPUs.
struct GpuSubset {
  std::optional<Vendor> vendor = {};  ///< Empty for the whole node.
  std::string model = {};             ///< Empty for all of the vendor's GPUs.
  /// Empty for all GPUs of the model. A GPU that has vanished has no index to list here.
  std::optional<std::vector<int>> indices = {};

  auto operator<=>(const GpuSubset&) const = default;
};

/// A value that some nodes have on the same GPUs, and that the rest of their group does not have.
struct Difference {
  ComparedProperty property = {};
  GpuSubset gpus = {};
  std::string value = {};  ///< Such as "500 W".
  /// The most common value. It is empty in a tie, where each value is listed as a difference.
  std::string usual = {};
  std::vector<std::string> nodes = {};

  auto operator<=>(const Difference&) const = default;
};

/// Properties that could not be compared on some nodes, for one reason.
struct NotCompared {
  NotComparedReason reason = {};
  GpuSubset gpus = {};
  std::vector<ComparedProperty> properties = {};
  std::vector<std::string> nodes = {};

  auto operator<=>(const NotCompared&) const = default;
};

struct ModelCount {
  Vendor vendor = {};
  std::string model = {};
  int count = 0;

  auto operator<=>(const ModelCount&) const = default;
};

/// The nodes that have the same number of GPUs of each model.
struct NodeGroup {
  std::vector<ModelCount> models = {};  ///< Empty for the nodes that have reported no GPU.
  std::vector<std::string> nodes = {};
  int compared_nodes = 0;
  std::vector<Difference> differences = {};
  std::vector<NotCompared> not_compared = {};
};

/// A GPU's UUID that several nodes report.
struct SharedUuid {
  std::string uuid = {};
  std::vector<std::string> nodes = {};
};

struct NodeDiff {
  bool HasFindings() const;

  std::vector<NodeGroup> groups = {};  ///< The largest group comes first.
  std::vector<SharedUuid> duplicate_uuids = {};
  bool simulated = false;  ///< At least one of the nodes is simulated.
};

/// Compares each GPU with the GPU at the same position in the other nodes of its group, because the
/// GPUs within a sound node can differ, as the two dies of one card do. The views must list their
/// GPUs.
NodeDiff DiffNodes(std::span<const NodeView> nodes);

}  // namespace gpuward
