#include "kube/drain/remaining_pods.h"

namespace gpuward::kube {
namespace {

// The node owns the API server's copy of a static pod.
bool IsIgnoredByDrain(const PodFacts& pod) {
  return pod.has_finished || pod.workload.starts_with("DaemonSet/") ||
         pod.workload.starts_with("Node/");
}

}  // namespace

std::optional<bool> RemainingPods::Any(const PodListing& listing, std::chrono::nanoseconds now) {
  if (!listing.problem.empty() || listing.complete_at != listing.answered_at ||
      listing.complete_at < drained_at_ + kTimeToArrive)
    return std::nullopt;
  std::set<std::string> listed;
  for (const Owner& pod : listing.pods) listed.insert(pod.pod_namespace + "/" + pod.pod_name);
  std::erase_if(ignored_, [&](const std::string& name) { return !listed.contains(name); });
  if (listed.contains(remaining_) && now < lookup_due_) return last_answer_;

  for (const Owner& pod : listing.pods) {
    std::string name = pod.pod_namespace + "/" + pod.pod_name;
    if (ignored_.contains(name)) continue;
    // A pod that the API server does not describe may still be running.
    if (const std::optional<PodFacts> facts = fetch_(pod); !facts || !IsIgnoredByDrain(*facts)) {
      remaining_ = std::move(name);
      lookup_due_ = now + kLookupInterval;
      last_answer_ = facts ? std::optional(true) : std::nullopt;
      return last_answer_;
    }
    ignored_.insert(std::move(name));
  }
  return false;
}

}  // namespace gpuward::kube
