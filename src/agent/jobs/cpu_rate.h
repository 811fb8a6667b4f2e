// Turns readings of a process's CPU time into the number of CPUs that it has kept busy lately.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

namespace gpuward::agent {

/// Averages over the last 2 to 4 seconds, or over one round if rounds are longer than that.
class CpuRate {
 public:
  /// `cpu_time` is the process's total so far, and `now` is the time since boot.
  void Add(std::chrono::nanoseconds now, std::chrono::nanoseconds cpu_time) {
    if (!older_) older_ = newer_ = {now, cpu_time};
    if (now - newer_.at >= kHalfWindow) {
      older_ = newer_;
      newer_ = {now, cpu_time};
    }
    if (now - older_->at < kMinWindow) return;
    const double cores =
        std::chrono::duration<double>(cpu_time - older_->cpu_time) / (now - older_->at);
    cores_ = std::round(std::max(cores, 0.0) * 100) / 100;
  }

  /// Returns nothing until the readings span enough time.
  std::optional<double> Cores() const { return cores_; }

 private:
  static constexpr std::chrono::seconds kHalfWindow{2};
  // The kernel counts in steps of 10 ms, which are too coarse for a shorter window.
  static constexpr std::chrono::milliseconds kMinWindow{500};

  struct Total {
    std::chrono::nanoseconds at;
    std::chrono::nanoseconds cpu_time;
  };

  std::optional<Total> older_;
  Total newer_{};
  std::optional<double> cores_;
};

}  // namespace gpuward::agent
