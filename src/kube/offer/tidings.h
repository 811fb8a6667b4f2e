// What the cluster is told of the GPUs' health.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kube/offer/unit.h"

namespace gpuward::kube {

inline constexpr std::string_view kConditionType = "GPUUnhealthy";

struct Condition {
  std::string status;  ///< "True", "False" or "Unknown".
  std::string reason;
  std::string message;

  bool operator==(const Condition&) const = default;
};

struct NodeEvent {
  bool is_warning;
  std::string reason;
  std::string message;
  /// Names the findings that it reports, so that it is not posted again after a restart. May be
  /// empty.
  std::string identity = {};
  WallTime time = std::chrono::system_clock::now();
};

Condition ConditionOf(std::span<const Gpu* const> gpus);

/// Turns states into changes.
class Herald {
 public:
  /// A GPU that is seen for the first time is taken to have been sound.
  void Hear(std::span<const Gpu* const> gpus, std::vector<NodeEvent>& events);
  void Hear(const std::vector<std::string>& warnings, std::vector<NodeEvent>& events);

 private:
  std::map<std::string, std::string>
      states_;  // By UUID, and empty for a sound one. Also by that and a notice's code.
  std::vector<std::string> warnings_;
};

}  // namespace gpuward::kube
