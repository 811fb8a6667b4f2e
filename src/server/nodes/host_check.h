// Distinguishes a node from another host that has a copy of its enrolment, such as a host that was
// made from the node's disk image. These are pure functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/fleet/messages.h"

namespace gpuward::server {

inline constexpr std::size_t kMaxRefusedHosts = 8;

/// Returns whether the node's stored record proves that `host` is not the node. A host that passes
/// may still be a copy, which shows only when the node's existing connection keeps answering.
bool IsAnotherHost(const wire::NodeSpec& spec, const wire::NodeStatus& status,
                   const HostIdentity& host, WallTime now);

/// Returns whether `host` has one of the node's original GPUs while `holder`, which is connected as
/// the node, has none. The holder is then a copy that was admitted while the node was away.
bool ShouldReplaceHolder(const wire::NodeSpec& spec, const wire::NodeStatus& status,
                         const HostIdentity& host, const HostIdentity& holder);

/// Returns the next `NodeStatus::original_gpus`, after a report has been merged into `summary`.
std::vector<std::string> OriginalGpus(const std::vector<std::string>& before,
                                      const NodeSummary& summary);

/// Returns `refused` with the refusal of `host` added, or nothing if the list is to stay as it is.
/// The list stays if it already has a recent refusal of `host`, so that a host that keeps trying
/// costs the database one write a minute. It also stays if it is full of recent refusals.
std::optional<std::vector<RefusedHost>> WithRefusal(std::vector<RefusedHost> refused,
                                                    const HostIdentity& host, WallTime now);

/// Returns the hosts that were refused in the last few minutes.
std::vector<RefusedHost> RecentRefusals(std::vector<RefusedHost> refused, WallTime now);

}  // namespace gpuward::server
