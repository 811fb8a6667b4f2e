// Keeps the passing states of an agent from reaching kubelet, where they would fail pods.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "model/node.h"

namespace gpuward::kube {

/// A restarted agent may take seconds to open its drivers, and a reset or a change of MIG mode
/// detaches all of a vendor's GPUs for a moment. Through those, a GPU is shown as it last was.
class Steadier {
 public:
  static constexpr std::chrono::seconds kLongestHold{15};

  /// The agent has stopped reporting, or is starting.
  void NoteGap() { gap_ = true; }

  /// For each snapshot, in order. It also keeps what a GPU cannot say while it is asleep or sick,
  /// and that decides its resource or its labels.
  void Steady(Node& node);

 private:
  struct Shown {
    Gpu gpu;
    bool since_gap = true;  // Whether it has been shown as it is since then.
    std::optional<std::chrono::nanoseconds> held_since = {};
  };

  static bool Holds(Shown& shown, const Node& node);

  std::map<std::string, Shown> shown_;  // By UUID.
  bool gap_ = false;
};

}  // namespace gpuward::kube
