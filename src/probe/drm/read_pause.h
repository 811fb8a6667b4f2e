// Decides when to leave an idle GPU alone. Each read restarts the kernel's countdown to suspending
// it, so one that is read every second never sleeps. It does no I/O and reads no clock.
#pragma once

#include <chrono>
#include <optional>

namespace gpuward::probe::drm {

class ReadPause {
 public:
  using Duration = std::chrono::nanoseconds;

  /// For each round in which the GPU was read. Tells whether it is time to try a rest.
  bool IsDue(bool idle, Duration now);

  /// `delay` is the kernel's countdown. None, or one too long to wait for, begins no rest.
  bool Begin(std::optional<std::chrono::milliseconds> delay, Duration now);

  /// For each round in which the GPU is awake. If a rest has run out, something else is keeping it
  /// so, and the next try is put off.
  bool Continues(Duration now);

  bool HasBegun() const { return until_.has_value(); }

  /// Work has come.
  void Interrupt();

  void OnSleep() { *this = {}; }

 private:
  static constexpr std::chrono::seconds kFirstRetryDelay{30};

  std::optional<Duration> idle_since_;
  std::optional<Duration> until_;
  Duration not_before_{};
  Duration retry_delay_ = kFirstRetryDelay;
};

}  // namespace gpuward::probe::drm
