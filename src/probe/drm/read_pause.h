// Decides when to pause the reads of an idle GPU. Each read restarts the kernel's autosuspend
// timer, so a GPU that is read every second is never suspended. This class does no I/O and reads no
// clock. Only one thread may use an instance.
#pragma once

#include <chrono>
#include <optional>

namespace gpuward::probe::drm {

class ReadPause {
 public:
  using Duration = std::chrono::nanoseconds;

  /// Call this in each round that read the GPU. Returns whether it is time to try a pause.
  bool IsDue(bool idle, Duration now);

  /// Starts a pause, and returns whether it did. `delay` is the kernel's autosuspend delay. No
  /// pause starts if the delay is missing or too long.
  bool Begin(std::optional<std::chrono::milliseconds> delay, Duration now);

  /// Call this in each round in which the GPU is awake. Returns whether a pause is in progress. If
  /// a pause has expired and the GPU is still awake, another program keeps it awake, so the next
  /// attempt is postponed.
  bool Continues(Duration now);

  bool HasBegun() const { return until_.has_value(); }

  /// Ends the pause, because the GPU has work again.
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
