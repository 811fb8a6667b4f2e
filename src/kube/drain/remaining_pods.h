// Tells whether a drained node still has work, with or without GPUs. As for `kubectl drain`, the
// pods of DaemonSets, static pods and finished pods do not count.
//
// Kubelet lists the pods' names, and the API server is asked about one pod after another until one
// counts. It is for one thread at a time, and its requests block.
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>

#include "kube/planning/pod_lookups.h"
#include "kube/plugin/pod_listing.h"

namespace gpuward::kube {

class RemainingPods {
 public:
  /// A pod that was scheduled just before the drain takes a moment to reach kubelet.
  static constexpr std::chrono::seconds kTimeToArrive{2};
  /// The interval between requests about a pod that counts.
  static constexpr std::chrono::seconds kLookupInterval{5};

  /// Create it when the drain is first seen. Times count from boot.
  RemainingPods(PodLookups::Fetch fetch, std::chrono::nanoseconds now)
      : fetch_(std::move(fetch)), drained_at_(now) {}

  /// Returns whether any pod counts, or no value if kubelet or the API server does not show that.
  std::optional<bool> Any(const PodListing& listing, std::chrono::nanoseconds now);

 private:
  PodLookups::Fetch fetch_;
  std::chrono::nanoseconds drained_at_;
  std::set<std::string> ignored_;  // Each is NAMESPACE/NAME, as is `remaining_`.
  std::string remaining_;
  std::optional<bool> last_answer_;  // It holds for as long as `remaining_` is not fetched again.
  std::chrono::nanoseconds lookup_due_{};
};

}  // namespace gpuward::kube
