// Notices the containers that use more of a GPU than they were given.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "model/node.h"

namespace gpuward::agent {

class ShareWatch {
 public:
  /// A limiter holds utilization to its share only on average.
  static constexpr std::chrono::seconds kTimeOverUtilization{30};
  static constexpr double kUtilizationMargin = 0.1;
  /// So that one which hovers at its share makes one event, and not hundreds.
  static constexpr std::chrono::seconds kTimeToPass{60};

  /// Adds notices. The node has its claims and its processes' owners.
  void Annotate(Node& node);

 private:
  struct Standing {
    std::optional<std::chrono::nanoseconds> busy_since;
    std::chrono::nanoseconds passes_at{};
    std::string message;
  };

  static void Examine(const Gpu& gpu, const Claim& claim, std::chrono::nanoseconds now,
                      Standing& standing);

  std::map<std::string, Standing> standings_;  // By the device's UUID and the notice's code.
};

}  // namespace gpuward::agent
