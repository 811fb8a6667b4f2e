// Answers a query about a span of time, by combining the intervals in memory with the stored
// summaries.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "agent/history/recent_history.h"
#include "model/selector.h"

namespace gpuward::agent {

/// Selects the stored summaries of one resolution that start in [from, to).
struct SummaryRange {
  Resolution resolution;
  WallTime from;
  WallTime to;
  std::int64_t era;  ///< recent_history.h explains eras.
  bool in_era;       ///< True selects only `era`, and false selects all other eras.
};

/// Accumulates the answer to one query. Construct it and call `AddRecent` on the event loop. After
/// that, any one thread can add the stored data and read the result.
class HistoryRange {
 public:
  struct Span {
    WallTime from;
    WallTime to;
    std::optional<Resolution> step = {};  ///< Without a step, each device gets one sum.
    bool exact = false;  ///< Whether to omit stored summaries that extend outside the span.
  };

  /// The range covers the node's devices that the selectors name. It also covers each `absent` card
  /// whose UUID a selector gives, or that has data within the span.
  HistoryRange(const Node& node, std::span<const Selector> selectors, std::span<const Gpu> absent,
               const Span& span);

  std::size_t DeviceCount() const { return span_.accounts.size(); }

  /// Adds the part of the span that is still in memory.
  void AddRecent(const RecentHistory& history);

  /// Returns the fewest stored summaries that cover the part of the span that is not in memory.
  /// `oldest` returns the start of the oldest summary that is stored at a resolution. Earlier times
  /// use a coarser resolution.
  std::vector<SummaryRange> Ranges(const std::function<WallTime(Resolution)>& oldest) const;
  void Add(const DeviceKey& device, const Usage& usage);
  void Add(const Event& event);

  /// Returns each device's totals. The result's start and end are widened to include any stored
  /// summary that extends beyond the span.
  UsageSummary AsSummary() const;
  std::vector<UsageSeries> AsSeries() const;

 private:
  /// Returns null for a device that the query does not cover.
  UsageAccount* AccountOf(const DeviceKey& device);

  UsageSummary span_;
  std::optional<Resolution> step_;
  bool exact_;
  std::vector<UsageAccount> absent_;
  std::int64_t era_ = 0;
  WallTime seam_;
  std::map<DeviceKey, std::map<WallTime, Usage>> points_;
};

}  // namespace gpuward::agent
