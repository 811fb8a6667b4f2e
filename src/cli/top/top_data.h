// All that is known of the node or the fleet at one moment.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "cli/top/history.h"
#include "model/fleet.h"

namespace gpuward::cli::top {

struct Fleet {
  std::vector<NodeView> nodes = {};
  std::chrono::nanoseconds read_at{};  ///< Since boot.
  std::chrono::nanoseconds max_age{};
  std::string trouble = {};  ///< Why the last request failed, if it did.
};

struct Scene {
  void Take(Node latest) {
    history.Record(latest);
    node = std::move(latest);
    trouble.clear();
  }

  /// Readings expire by this clock, so also while no answer comes.
  void MoveTo(std::chrono::nanoseconds since_boot) {
    now = since_boot;
    if (!NodeIsStale()) return;
    for (Gpu& gpu : node->gpus) DropReadings(gpu.sample, Missing::kStale);
  }

  bool NodeIsStale() const { return node && IsStale(*node, now, boot_id); }
  bool FleetIsStale() const { return fleet && now - fleet->read_at > fleet->max_age; }

  std::chrono::nanoseconds now{};  ///< Since boot.
  WallTime clock = {};
  std::string boot_id = {};
  std::string pid_namespace = {};  ///< Our own.
  std::optional<Node> node = {};   ///< With a fleet, the one that is open, once it has answered.
  std::string trouble = {};        ///< Why the last read of it failed, if it did.
  History history = {};
  std::string history_trouble = {};
  std::optional<Fleet> fleet = {};
};

}  // namespace gpuward::cli::top
