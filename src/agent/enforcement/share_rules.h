// Decides which pods have stayed over their share of a GPU's memory for long enough to be evicted.
// It does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <chrono>
#include <map>

#include "agent/enforcement/holder.h"
#include "wire/kube/messages.h"

namespace gpuward::agent {

struct ShareViolation {
  Holder pod;
  std::string message;  ///< It gives the memory in use and the share.
};

class ShareRules {
 public:
  static constexpr std::chrono::seconds kEvictAfter{10};

  /// Call it for each `Node`. It returns a violation for as long as the violation lasts.
  std::vector<ShareViolation> Advance(const Node& node, std::span<const wire::PodClaim> claims);

 private:
  // When each excess was first read. The key joins the device, the pod's UID and the container.
  std::map<std::string, std::chrono::nanoseconds> over_since_;
  std::chrono::nanoseconds last_round_at_{};
};

}  // namespace gpuward::agent
