// Measures each engine's utilization with the driver's perf counters (its performance monitoring
// unit, or PMU). The counters include the work of all processes. Only the GPU's own thread may use
// a `Pmu`.
#pragma once

#include <expected>
#include <vector>

#include "probe/intel/gts.h"
#include "probe/intel/render_node.h"

namespace gpuward::probe::intel {

/// Parses one of i915's `*-busy` events, and returns the event's number and its engine.
std::optional<std::pair<std::uint64_t, Engine>> ParseBusyEvent(std::string_view text);

/// Returns the CPU on which to open counters, from a PMU's `cpumask`.
int FirstCpuIn(std::string_view list);

/// The open counters of one GPU. On xe, the GPU cannot be suspended while they are open.
class Pmu {
 public:
  /// Why the PMU cannot be used.
  struct Unavailable {
    Missing reason;
    std::string explanation;  ///< This is a sentence for the user.
  };

  static std::expected<Pmu, Unavailable> Open(const drm::Card& card, const std::string& sysroot,
                                              const RenderNode& node, const Gts& gts);

  /// Whether virtual functions were added or removed since the counters were opened.
  bool IsOutdated() const;

  /// Returns the utilization since the previous call. The first call returns `kStale`.
  std::expected<std::vector<Engine>, Missing> Read();

 private:
  struct Counter {
    Engine engine;
    std::vector<Fd> busy = {};  ///< There is one counter for each SR-IOV function.
    /// The matching counters of total time. i915 has none, because its `busy` counts nanoseconds.
    std::vector<Fd> whole = {};
    std::optional<std::pair<std::uint64_t, std::uint64_t>> counts = {};
  };
  struct EventSource;

  drm::SystemResult<> AddI915(const EventSource& source);
  drm::SystemResult<> AddXe(const EventSource& source, const RenderNode& node, const Gts& gts);

  std::vector<Counter> counters_;
  // This path is set only if the counters cover all of the device's functions.
  std::string physical_device_;
  int virtual_functions_ = 0;
};

}  // namespace gpuward::probe::intel
