// Decides what is news about a node, and which targets get that news. These functions do no I/O
// and read no clock.
#pragma once

#include <memory>

#include "model/fleet.h"
#include "model/incident.h"
#include "model/notification_target.h"

namespace gpuward::notify {

enum class Presence : std::uint8_t {
  kUp,
  kUnknown,  ///< The node is not connected, but it may only be restarting.
  kDown,
  kGone,  ///< The node has been removed or revoked.
};

/// What is known about a node at one moment.
struct NodeObservation {
  std::string name;
  std::shared_ptr<const NodeSummary> summary;  ///< The node's last report. It is never null.
  Presence presence = Presence::kUp;
  std::string down_reason = {};
  bool drained_by_operator = false;
  int declared_gpus = 0;
  /// The report before `summary`, or null. A GPU that is lost no longer shows who was using it.
  std::shared_ptr<const NodeSummary> earlier = {};
};

/// Returns the incidents that `notified` does not hold yet, and adds them to it.
std::vector<Incident> DeriveIncidents(const NodeObservation& node, NotifiedState& notified,
                                      WallTime now);

/// Whether the target is told of incidents of this kind and state. It does not look at the hosts.
bool Subscribes(const NotificationTarget& target, const Incident& incident);

}  // namespace gpuward::notify
