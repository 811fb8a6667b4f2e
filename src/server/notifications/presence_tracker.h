// Decides when one node counts as down for notifications. That is later than `gpuward nodes` shows
// it if the agent has closed its connection, since the agent may only be restarting, and sooner if
// the node has fallen silent. It does no I/O, and its caller supplies the time from a monotonic
// clock.
#pragma once

#include "notify/incidents.h"
#include "server/nodes/registry.h"

namespace gpuward::server {

class PresenceTracker {
 public:
  using Time = std::chrono::nanoseconds;

  struct Verdict {
    notify::Presence presence;
    std::string down_reason = {};

    bool operator==(const Verdict&) const = default;
  };

  explicit PresenceTracker(Time report_interval) : report_interval_(report_interval) {}

  /// Call this regularly.
  Verdict Update(const NodeEntry& entry, const ReplicaLiveness& liveness, Time now,
                 WallTime wall_now);

  /// Starts the waits again. Call this after a time in which the server could not hear the node.
  void Restart() { heard_at_ = absent_since_ = std::nullopt; }

 private:
  Verdict Judge(const NodeEntry& entry, const ReplicaLiveness& liveness, Time now,
                WallTime wall_now);

  Time report_interval_;
  std::optional<WallTime> reported_at_;
  std::optional<Time> heard_at_;
  std::optional<Time> absent_since_;
  bool was_silent_ = false;
};

}  // namespace gpuward::server
