// Keeps what `gpuward kube` has reported about the node's drain, and decides the cordon and the
// taint that it is to apply.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "api/cordon_report.h"
#include "model/node.h"

namespace gpuward::agent {

/// The parameters of `api::kCordonRoute`.
struct CordonReport {
  SchedulerState cordon = SchedulerState::kUnknown;
  std::string cordon_reason = {};
  std::string taint_reason = {};  ///< It is empty if the node has no taint of gpuward's.
  std::optional<bool> has_jobs = {};
  std::string problem = {};

  bool operator==(const CordonReport&) const = default;
};

class KubernetesDrain {
 public:
  /// Returns whether the report differs from the last one. Nothing is then wanted until the next
  /// call of `Annotate`, because what is wanted depends on the report.
  bool TakeReport(const CordonReport& report);
  bool HasReported() const { return reported_at_.has_value(); }

  /// Completes `node.drain`, which has the operator's drain already, and decides what is wanted.
  void Annotate(Node& node, bool offers_gpus);

  const api::WantedDrain& Wanted() const { return wanted_; }
  void ForgetWanted() { wanted_ = {}; }

 private:
  std::optional<std::chrono::nanoseconds> reported_at_;  // The time counts from boot.
  CordonReport report_;
  api::WantedDrain wanted_;
};

}  // namespace gpuward::agent
