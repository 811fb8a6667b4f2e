// Tells a node from another host that has a copy of its enrolment, as one does that was made from
// the node's disk image. It does no I/O and reads no clock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wire/fleet/messages.h"

namespace gpuward::server {

inline constexpr std::size_t kMaxRefusedHosts = 8;

/// Whether what is stored shows that `host` is not the node. If it does not, the host may still be
/// a second one, which shows only when the first goes on answering.
bool IsAnotherHost(const wire::NodeSpec& spec, const wire::NodeStatus& status,
                   const HostIdentity& host, WallTime now);

/// Whether `host` has the node's original GPUs and `holder`, which got in while the node was away,
/// has not.
bool HasBetterClaim(const wire::NodeSpec& spec, const wire::NodeStatus& status,
                    const HostIdentity& host, const HostIdentity& holder);

/// The next `NodeStatus::original_gpus`, once a report has been merged into `summary`.
std::vector<std::string> OriginalGpus(const std::vector<std::string>& before,
                                      const NodeSummary& summary);

/// The list with this refusal in it. None if the stored list will do, so that a host that keeps
/// trying costs the database one write a minute.
std::optional<std::vector<RefusedHost>> WithRefusal(std::vector<RefusedHost> refused,
                                                    const HostIdentity& host, WallTime now);

/// Those that were refused in the last few minutes.
std::vector<RefusedHost> StillTrying(std::vector<RefusedHost> refused, WallTime now);

}  // namespace gpuward::server
