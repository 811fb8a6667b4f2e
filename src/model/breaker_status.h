// What the fleet's breaker shows of itself, as a plain value. The breaker decides which nodes may
// repair their GPUs.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

/// Each list holds the names of nodes, in order.
struct BreakerStatus {
  std::optional<WallTime> stopped_at = {};   ///< It is set while all repair is stopped.
  std::vector<std::string> stopped_by = {};  ///< The nodes whose failures have stopped it.
  int max_in_repair = 0;
  std::vector<std::string> in_repair = {};
  std::vector<std::string> waiting = {};
  int stop_at_failures = 0;  ///< This many nodes in `recently_failed` stop all repair.
  std::chrono::nanoseconds failure_window{};
  std::vector<std::string> recently_failed = {};
};

}  // namespace gpuward
