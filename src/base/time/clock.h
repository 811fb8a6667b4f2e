// Clocks, and the parsing of durations. The functions are safe to call from any thread.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward {

using WallTime = std::chrono::system_clock::time_point;

/// Returns the time since boot, including time spent suspended. Two processes can compare these
/// times if they have the same `BootId`.
std::chrono::nanoseconds SinceBoot();

/// Returns the kernel's random ID for this boot, or an empty string if the ID cannot be read.
const std::string& BootId();

/// Accepts texts such as "250ms", "1.5s", "1h30m" and "2 hours". A bare number means seconds.
Result<std::chrono::nanoseconds> ParseDuration(std::string_view text);

/// Formats the time as RFC 3339 in UTC, with milliseconds.
std::string FormatTime(WallTime time);

/// Blocks, and calls `done` every few milliseconds until it returns true. Returns false on timeout.
bool PollFor(std::chrono::nanoseconds timeout, const std::function<bool()>& done);

inline double Seconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace gpuward
