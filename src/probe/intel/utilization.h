// How busy an Intel GPU and its engines are: from the perf PMU, or else from fdinfo.
#pragma once

#include <optional>

#include "probe/drm/clients.h"
#include "probe/intel/pmu.h"

namespace gpuward::probe::intel {

class Utilization {
 public:
  Utilization(const drm::Card& card, const std::string& sysroot) : card_(card), sysroot_(sysroot) {}

  /// Sets the metrics, the engines and a note that names the source.
  void Read(const Round& round, const RenderNode& node, const Gts& gts, const drm::ClientUse& use,
            Sample& sample);

  void LetGo() { pmu_.reset(); }

 private:
  const drm::Card& card_;
  const std::string& sysroot_;
  std::optional<std::expected<Pmu, Pmu::Lack>> pmu_;
};

}  // namespace gpuward::probe::intel
