// Raises a notice when a container uses more of a GPU's memory or time than the share in its claim.
// It does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "model/node.h"

namespace gpuward::agent {

class OverShareMonitor {
 public:
  /// A limiter keeps utilization within a share only on average, so an excess must last this long.
  static constexpr std::chrono::seconds kTimeOverUtilization{30};
  static constexpr double kUtilizationMargin = 0.1;
  /// A notice is held this long, so that a container which hovers at its share causes only one
  /// event.
  static constexpr std::chrono::seconds kNoticeHoldTime{60};

  /// Adds the notices. The node must already have its claims and its processes' owners.
  void Annotate(Node& node);

 private:
  struct ClaimState {
    std::optional<std::chrono::nanoseconds> busy_since;
    std::chrono::nanoseconds clears_at{};
    std::string message;
  };

  static void Check(const Gpu& gpu, const Claim& claim, std::chrono::nanoseconds now,
                    ClaimState& state);

  // The key is the device's UUID followed by the notice's code.
  std::map<std::string, ClaimState> states_;
};

}  // namespace gpuward::agent
