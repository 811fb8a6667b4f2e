// The settings of the fleet's breaker, as plain values.
#pragma once

#include <chrono>
#include <string_view>

#include "base/error.h"

namespace gpuward::server {

/// Nodes fail together if their failures are seen within this time.
inline constexpr std::chrono::minutes kFailureWindow{10};

/// A number of nodes, or a percentage of the fleet.
struct NodeCount {
  /// Reads a text such as "8" or "5%". A number must be at least `minimum`, and a percentage never
  /// comes to less than that. `flag` is for the error's message.
  static Result<NodeCount> Parse(std::string_view flag, std::string_view text, int minimum);

  /// A percentage is rounded down.
  int Of(int fleet_size) const;

  int nodes = 0;  ///< With a percentage, this is the minimum.
  double percent = 0;
};

struct BreakerLimits {
  NodeCount max_in_repair;
  NodeCount stop_at_failures;
  /// How long a repair waits for its permit at least, so that other nodes can report failures.
  std::chrono::nanoseconds delay{};
};

}  // namespace gpuward::server
