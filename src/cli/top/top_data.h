// Everything that `top` knows about the node or the fleet at one moment. Only the main thread uses
// it.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/render/process_command.h"
#include "cli/top/history.h"
#include "model/fleet.h"

namespace gpuward::cli::top {

/// The server's latest list of nodes.
struct FleetData {
  std::vector<NodeView> nodes = {};
  std::chrono::nanoseconds read_at{};  ///< The time since boot.
  std::chrono::nanoseconds max_age{};
  std::string error = {};  ///< Why the last request failed, if it did.
};

struct TopData {
  void SetNode(Node latest) {
    history.Record(latest);
    node = std::move(latest);
    error.clear();
  }

  /// Advances the clock by which readings expire, so that they also expire while no answer arrives.
  void AdvanceTo(std::chrono::nanoseconds since_boot) {
    now = since_boot;
    if (!NodeIsStale()) return;
    for (Gpu& gpu : node->gpus) DropReadings(gpu.sample, Missing::kStale);
  }

  bool NodeIsStale() const { return node && IsStale(*node, now, boot_id); }
  bool FleetIsStale() const { return fleet && now - fleet->read_at > fleet->max_age; }

  std::chrono::nanoseconds now{};  ///< The time since boot.
  WallTime clock = {};
  std::string boot_id = {};
  std::string pid_namespace = {};  ///< The PID namespace of this process.
  /// This node, or the open node of the fleet once it has answered.
  std::optional<Node> node = {};
  std::string error = {};           ///< Why the last read of `node` failed, if it did.
  CommandLines command_lines = {};  ///< Those of this node's processes that have been read.
  GraphHistory history = {};
  std::string history_error = {};
  std::optional<FleetData> fleet = {};  ///< Unset if `top` shows only this node.
  std::string agent_socket = {};        ///< The Unix socket of this node's agent.
};

}  // namespace gpuward::cli::top
