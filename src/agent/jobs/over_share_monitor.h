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
  /// Utilization must stay too high for this long to raise a notice, because a limiter keeps it
  /// within the share only on average. Too much memory raises a notice at once.
  static constexpr std::chrono::seconds kMinExcessDuration{30};
  /// Utilization is too high if it exceeds the share by more than this fraction of the whole
  /// device. For a share of 25%, that is above 35%.
  static constexpr double kUtilizationMargin = 0.1;
  /// A notice stays for this long after the excess has ended, so that a container which hovers at
  /// its share causes only one event.
  static constexpr std::chrono::seconds kClearNoticeAfter{60};

  /// Adds the notices to the node's GPUs. The node must already have its claims and its processes'
  /// owners. All durations are measured by `node.taken_at`, which is a time since boot.
  void Annotate(Node& node);

 private:
  struct ClaimState {
    std::optional<std::chrono::nanoseconds> busy_since;
    std::chrono::nanoseconds clears_at{};
    std::string message;
  };

  static void Check(const Gpu& gpu, const Claim& claim, std::chrono::nanoseconds now,
                    ClaimState& state);

  // The key joins the GPU's UUID, the partition's UUID if there is one, and the notice's code.
  std::map<std::string, ClaimState> states_;
};

}  // namespace gpuward::agent
