// Reads the utilization of an Intel GPU and its engines, from the perf PMU if possible, and
// otherwise from fdinfo. Only the GPU's own thread may use this class.
#pragma once

#include <optional>

#include "probe/drm/client_tracker.h"
#include "probe/intel/pmu.h"

namespace gpuward::probe::intel {

class UtilizationReader {
 public:
  UtilizationReader(const drm::Card& card, const std::string& sysroot)
      : card_(card), sysroot_(sysroot) {}

  /// Sets the metrics, the engines and a note that names the source.
  void Read(const RoundPlan& round, const RenderNode& node, const Gts& gts,
            const drm::ClientActivity& use, Sample& sample);

  void ReleaseGpu() { pmu_.reset(); }

 private:
  const drm::Card& card_;
  const std::string& sysroot_;
  std::optional<std::expected<Pmu, Pmu::Unavailable>> pmu_;
};

}  // namespace gpuward::probe::intel
