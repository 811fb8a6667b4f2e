#include "cli/commands/run/queue_rule.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward::cli {

std::string FormatQueueEntry(const QueueEntry& entry) {
  return fmt::format("{}/{}/{}", entry.arrival, entry.pid, entry.device);
}

std::optional<QueueEntry> ParseQueueEntry(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, '/');
  if (parts.size() < 3) return std::nullopt;
  const auto arrival = ParseInteger(parts[0]);
  const auto pid = ParseInteger(parts[1]);
  if (!arrival || !pid) return std::nullopt;
  // An old driver's UUID for a MIG instance has slashes of its own.
  return QueueEntry{*arrival, *pid, std::string(parts[2].begin(), text.end())};
}

std::size_t CountCallersAhead(std::span<const QueueEntry> queue, const QueueEntry& caller,
                              std::span<const std::string> devices) {
  std::vector<std::pair<std::int64_t, std::int64_t>> ahead;
  for (const QueueEntry& entry : queue) {
    const std::pair identity(entry.arrival, entry.pid);
    if (entry.IsBefore(caller) && std::ranges::count(devices, entry.device) > 0 &&
        std::ranges::count(ahead, identity) == 0)
      ahead.push_back(identity);
  }
  return ahead.size();
}

}  // namespace gpuward::cli
