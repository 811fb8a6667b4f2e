// Decides which nodes may repair their GPUs, and when all repair stops. These functions do no I/O
// and read no clock.
//
// Every replica judges the whole fleet, but gives permits only to the nodes that are connected to
// it. Only that replica is sure to have a node's latest report.
#pragma once

#include <map>
#include <set>

#include "model/breaker_status.h"
#include "server/nodes/registry.h"
#include "server/repair/breaker_limits.h"

namespace gpuward::server {

struct NodeFaults {
  std::int64_t count = 0;  ///< The node's failed GPUs, and one more if the node itself has failed.
  WallTime risen_at = {};  ///< When the count last rose. A reset of the breaker sets it to 1970.

  bool operator==(const NodeFaults&) const = default;
};

/// What the breaker keeps in the database, apart from `NodeSpec::permitted_repairs`.
struct BreakerState {
  std::optional<WallTime> stopped_at = {};
  std::vector<std::string> stopped_by = {};
  std::map<std::string, NodeFaults> faults = {};  ///< Of the nodes that have any, or lately had.

  bool operator==(const BreakerState&) const = default;
};

/// The fleet as one replica knows it at one moment. Any thread may read it.
struct FleetSnapshot {
  std::vector<std::shared_ptr<const NodeEntry>> nodes = {};  ///< In the order of their names.
  std::int64_t revision = 0;
  std::string replica = {};
  std::set<std::string> alive_replicas = {};
  /// The node and the ID of each repair that has waited out `BreakerLimits::delay` here.
  std::set<std::pair<std::string, std::string>> settled = {};
  WallTime now = {};
};

struct BreakerDecision {
  BreakerState state = {};
  /// The new `permitted_repairs` of each node for which they change.
  std::map<std::string, std::vector<std::string>> changed_permits = {};
  /// What to tell each of this replica's nodes that has a repair, once the rest has been stored.
  std::map<std::string, RepairPermit> answers = {};
  BreakerStatus status = {};
};

/// Returns the IDs of the node's repairs that have not ended and that need a permit, in order.
std::vector<std::string> RepairsThatNeedPermit(const NodeSummary& summary);

BreakerDecision DecideRepairs(const FleetSnapshot& fleet, BreakerState state,
                              const BreakerLimits& limits);

/// Returns the state after a reset, in which no fault that is known now counts as recent.
BreakerState StateAfterReset(const FleetSnapshot& fleet, const BreakerState& before);

}  // namespace gpuward::server
