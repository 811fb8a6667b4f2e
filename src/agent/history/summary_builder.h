// Adds intervals up into the summaries of minutes, hours and days that the agent stores. It does no
// I/O, reads no clock, and is used by one thread.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "agent/history/recent_history.h"

namespace gpuward::agent {

/// Identifies the summary of one device's minute, hour or day. recent_history.h explains eras.
struct SummaryKey {
  Resolution resolution;
  WallTime start;
  DeviceKey device;
  std::int64_t era;

  auto operator<=>(const SummaryKey&) const = default;
};

/// When it is stored, each summary replaces any earlier summary that has the same key.
using Summaries = std::map<SummaryKey, Usage>;

/// The moment up to which the node's capacity has been booked in the daily usage.
struct BookedUntil {
  std::string boot_id;
  std::chrono::nanoseconds since_boot;
  WallTime time;
};

/// The last rounds that the stored summaries and the stored jobs include. The two are saved at
/// different periods. After a restart the agent resumes each from its own round, so that the GPUs'
/// energy counters fill both gaps exactly.
struct StoredRounds {
  std::optional<LastRounds> history = {};
  std::optional<LastRounds> jobs = {};  ///< The daily usage has reached the same rounds.
  std::optional<BookedUntil> capacity = {};
};

class SummaryBuilder {
 public:
  void Add(std::span<const DeviceInterval> intervals, std::int64_t era);

  /// Returns the summaries that have changed since the last call. `history` tells which summaries
  /// can no longer change, and so can be dropped from memory.
  Summaries TakeChanged(const RecentHistory& history);

 private:
  Summaries added_;  // What has been added to each minute since the last `TakeChanged`.
  Summaries open_;   // The summaries that can still grow, as of the last `TakeChanged`.
};

}  // namespace gpuward::agent
