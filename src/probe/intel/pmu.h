// How busy each engine is, from the driver's perf counters. They count all work, whoever's it is.
#pragma once

#include <expected>
#include <vector>

#include "probe/intel/gts.h"
#include "probe/intel/render_node.h"

namespace gpuward::probe::intel {

/// From the text of one of i915's `*-busy` events: its number, and whose it is.
std::optional<std::pair<std::uint64_t, Engine>> ParseBusyEvent(std::string_view text);

/// The CPU to count on, from a PMU's `cpumask`.
int FirstCpuIn(std::string_view list);

/// On xe, the GPU cannot sleep while one exists.
class Pmu {
 public:
  struct Unavailable {
    Missing reason;
    std::string explanation;  ///< A sentence.
  };

  static std::expected<Pmu, Unavailable> Open(const drm::Card& card, const std::string& sysroot,
                                       const RenderNode& node, const Gts& gts);

  /// Whether virtual functions have come or gone since it was opened.
  bool IsOutdated() const;

  /// Since the call before. The first is stale.
  std::expected<std::vector<Engine>, Missing> Read();

 private:
  struct Counter {
    Engine engine;
    std::vector<Fd> busy = {};   ///< One for each SR-IOV function.
    std::vector<Fd> whole = {};  ///< Likewise. None on i915, where `busy` counts nanoseconds.
    std::optional<std::pair<std::uint64_t, std::uint64_t>> counts = {};
  };
  struct EventSource;

  drm::SystemResult<> AddI915(const EventSource& source);
  drm::SystemResult<> AddXe(const EventSource& source, const RenderNode& node, const Gts& gts);

  std::vector<Counter> counters_;
  std::string physical_device_;  // Empty unless the counters are of all of its functions.
  int virtual_functions_ = 0;
};

}  // namespace gpuward::probe::intel
