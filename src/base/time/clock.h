// Clocks, and durations as people write them.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward {

using WallTime = std::chrono::system_clock::time_point;

/// Time since boot, suspends included. Comparable between processes that share a `BootId`.
std::chrono::nanoseconds SinceBoot();

/// Empty where the kernel does not say.
const std::string& BootId();

/// "250ms", "1.5s", "1h30m", "2 hours". A bare number is seconds.
Result<std::chrono::nanoseconds> ParseDuration(std::string_view text);

/// RFC 3339 in UTC, to the millisecond.
std::string FormatTime(WallTime time);

/// Asks every few milliseconds until `done` says yes, and tells whether it did in time.
bool PollFor(std::chrono::nanoseconds timeout, const std::function<bool()>& done);

inline double Seconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace gpuward
