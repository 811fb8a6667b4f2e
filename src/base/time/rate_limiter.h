// A limit on how often something may happen.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/time/clock.h"

namespace gpuward {

/// It starts full, and fills up again at a steady rate. Times are of any steady clock.
class RateLimiter {
 public:
  constexpr RateLimiter(double most, double per_second)
      : most_(most), rate_(per_second), left_(most) {}

  double Left(std::chrono::nanoseconds now) const {
    return std::min(most_, left_ + rate_ * Seconds(now - taken_at_));
  }

  /// False, and nothing is taken, if there is not that much.
  bool Take(std::chrono::nanoseconds now, double amount = 1) {
    if (Left(now) < amount) return false;
    left_ = Left(now) - amount;
    taken_at_ = now;
    return true;
  }

 private:
  double most_;
  double rate_;
  double left_;
  std::chrono::nanoseconds taken_at_{};
};

}  // namespace gpuward
