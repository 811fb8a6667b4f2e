// Decides when one target gets its next message. A message takes all incidents that are waiting, so
// each delay here makes for fewer and larger messages. It does no I/O, and its caller supplies the
// time from a monotonic clock.
#pragma once

#include <optional>

#include "base/time/rate_limiter.h"

namespace gpuward::notify {

class DeliverySchedule {
 public:
  using Time = std::chrono::nanoseconds;

  /// Call this whenever more incidents have been queued.
  void OnQueued(Time now);
  /// `nodes` is the number of nodes that the message was about.
  void OnDelivered(Time now, std::size_t nodes);
  void OnFailed(Time now);

  /// Returns the earliest time for the next message.
  Time DueAt(Time now) const;

 private:
  std::optional<Time> first_queued_at_;
  Time last_queued_at_{};
  Time not_before_{};
  Time retry_delay_{};
  Time pause_{};  // How long the last message held back the next, if it was about many nodes.
  RateLimiter limiter_{20, 0.1};  // This bounds the messages about a fault that comes and goes.
};

}  // namespace gpuward::notify
