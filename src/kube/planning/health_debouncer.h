// Hides the agent's transient states from kubelet, where they would fail pods. It is for one thread
// at a time.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "model/node.h"

namespace gpuward::kube {

/// Shows each GPU in its previous state during a short outage. A restarted agent may take seconds
/// to open its drivers, and a reset or a change of MIG mode detaches all of a vendor's GPUs for a
/// moment. After `kMaxHoldTime`, the GPU's real state is shown.
class HealthDebouncer {
 public:
  static constexpr std::chrono::seconds kMaxHoldTime{15};

  /// Records that the agent has stopped reporting, or is starting.
  void NoteGap() { gap_ = true; }

  /// Adjusts the GPUs of a snapshot. Call it for each snapshot, in order. A sleeping or failed GPU
  /// cannot report the facts that decide its resource and labels, so this function also copies
  /// those facts from the previous snapshot.
  void Apply(Node& node);

 private:
  struct Shown {
    Gpu gpu;
    bool seen_since_gap = true;  // Whether the GPU's real state has been shown since the last gap.
    std::optional<std::chrono::nanoseconds> held_since = {};
  };

  static bool KeepsPreviousState(Shown& shown, const Node& node);

  std::map<std::string, Shown> shown_;  // The key is the UUID.
  bool gap_ = false;
};

}  // namespace gpuward::kube
