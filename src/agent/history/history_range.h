// A stretch of history, put together from the slices in memory and the stored summaries.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "agent/history/history.h"
#include "model/selector.h"

namespace gpuward::agent {

/// The stored summaries of one resolution that start within a span.
struct SummaryRange {
  Resolution resolution;
  WallTime from;
  WallTime to;
  std::int64_t era;
  bool of_that_era;  ///< Or else of every other.
};

/// It is begun on the event loop, and can then be finished on any thread.
class HistoryRange {
 public:
  struct Span {
    WallTime from;
    WallTime to;
    std::optional<Resolution> step = {};  ///< With none, each device gets one sum.
    bool exact = false;  ///< Whether to leave out the stored summaries that reach outside it.
  };

  /// Of the node's devices that the selectors name, and of the `absent` cards. One of the latter is
  /// listed if a selector has its UUID, or if the span has something of it.
  HistoryRange(const Node& node, std::span<const Selector> selectors, std::span<const Gpu> absent,
               const Span& span);

  std::size_t DeviceCount() const { return span_.accounts.size(); }

  void AddRecent(const History& history);

  /// The fewest summaries that cover the rest. `oldest` gives the start of the oldest one that is
  /// stored at a resolution: before that, a coarser one has to do.
  std::vector<SummaryRange> Ranges(const std::function<WallTime(Resolution)>& oldest) const;
  void Add(const DeviceKey& device, const Usage& usage);
  void Add(const Event& event);

  /// Its start and end move out to take in any summary that reaches past them.
  UsageSummary AsSummary() const;
  std::vector<Series> AsSeries() const;

 private:
  /// Null for a device that was not asked for.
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
