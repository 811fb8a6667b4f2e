// Works out for how long each GPU has been held but idle, for the node's report to its fleet. It
// does no I/O and reads no clock.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "model/fleet.h"
#include "model/process_list.h"

namespace gpuward::agent {

/// A GPU's idle time is the shortest of those of its processes and its claims. The processes have
/// the times that `gpuward ps` shows. This class times the claims, which may have no process.
class GpuIdleTimes {
 public:
  /// Call this for each snapshot, after the `IdleTracker` has annotated it.
  void Observe(const Node& node);

  /// Fills in the idle times of `summary`, which must be the summary of `node`.
  void AddTo(NodeSummary& summary, const Node& node) const;

 private:
  /// The UUIDs of the GPU and of the partition, and the owner's kind and ID.
  using ClaimKey = std::tuple<std::string, std::string, OwnerKind, std::string>;

  struct ClaimState {
    std::chrono::nanoseconds read_at{};
    std::optional<IdleTime> idle = {};  ///< Empty if the device has no utilization reading.
  };

  static ClaimKey KeyOf(const Gpu& gpu, const Claim& claim);
  std::optional<IdleTime> IdleTimeOfGpu(const Gpu& gpu) const;

  std::map<ClaimKey, ClaimState> claims_;
};

}  // namespace gpuward::agent
