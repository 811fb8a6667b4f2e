// The rule of the queue for GPUs: a caller gets no device that an earlier caller could use and is
// waiting for. So a large request is never starved by small ones, and a request for one particular
// GPU does not hold up the requests for the others. These are pure functions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gpuward::cli {

/// One entry of the queue. A caller that waits has an entry for each device that it could use.
struct QueueEntry {
  bool IsBefore(const QueueEntry& other) const {
    return arrival != other.arrival ? arrival < other.arrival : pid < other.pid;
  }
  bool operator==(const QueueEntry&) const = default;

  std::int64_t arrival = 0;  ///< When the caller arrived, in microseconds since boot.
  std::int64_t pid = 0;
  /// The device's key. An entry without one says that the caller is choosing its devices or
  /// starting its command right now, and that later callers should let it finish.
  std::string device = {};
};

/// Converts an entry to and from the form "ARRIVAL/PID/DEVICE".
std::string FormatQueueEntry(const QueueEntry& entry);
std::optional<QueueEntry> ParseQueueEntry(std::string_view text);

/// Counts the callers that arrived before `caller` and have an entry for any of the devices.
std::size_t CountCallersAhead(std::span<const QueueEntry> queue, const QueueEntry& caller,
                              std::span<const std::string> devices);

}  // namespace gpuward::cli
