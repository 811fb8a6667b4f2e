// A limit on how often something may happen.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/time/clock.h"

namespace gpuward {

/// A token bucket. It starts with `capacity` tokens, and refills at a steady rate up to that
/// number. The caller passes in the time, which may come from any monotonic clock. Use it from one
/// thread.
class RateLimiter {
 public:
  constexpr RateLimiter(double capacity, double per_second)
      : capacity_(capacity), rate_(per_second), available_(capacity) {}

  /// Returns how many tokens the bucket holds.
  double Available(std::chrono::nanoseconds now) const {
    return std::min(capacity_, available_ + rate_ * Seconds(now - updated_at_));
  }

  /// Removes `amount` tokens. If the bucket holds fewer, it removes none and returns false.
  bool Take(std::chrono::nanoseconds now, double amount = 1) {
    if (Available(now) < amount) return false;
    available_ = Available(now) - amount;
    updated_at_ = now;
    return true;
  }

 private:
  double capacity_;
  double rate_;
  double available_;
  std::chrono::nanoseconds updated_at_{};
};

}  // namespace gpuward
