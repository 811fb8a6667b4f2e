// Makes an offer of allotments, with the kits and the host as they have been found.
#pragma once

#include <set>
#include <span>
#include <string>

#include "kube/host/host.h"
#include "kube/offer/tenure.h"
#include "kube/plan.h"
#include "kube/plugin/rivals.h"

namespace gpuward::kube {

/// It fills in `plan`, and must not outlive anything that it refers to.
struct Draft {
  /// The GPUs' own resources, or Volcano's, or DRA's devices. It lets `tenure` decide what has to
  /// wait.
  void AddGpus(std::span<const Allotment> allotments, Tenure& tenure, std::chrono::nanoseconds now);

  /// Those of `rivals` keep their names for monitoring. Both of these keep a resource that is in
  /// `held` when the last GPU has gone, since kubelet would fail its pods on a restart.
  void AddMonitoring(const Rules& rules, const Rivals& rivals,
                     const std::set<std::string_view>& held);
  void AddTelemetry(const std::string& public_directory, const std::set<std::string_view>& held);

  const Node& node;
  const config::KubePolicy& policy;
  const Host& host;
  const Kits& kits;
  const Holdings& holdings;
  const std::set<std::string>& in_cdi;  ///< The qualified names that can be resolved.
  std::string silence;                  ///< Why no GPU is known to be sound. Empty if they are.
  Plan& plan;
};

}  // namespace gpuward::kube
