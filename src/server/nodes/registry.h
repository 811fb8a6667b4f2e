// The fleet's nodes as this replica knows them. It does no I/O and reads no clock.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "server/records/fleet_store.h"

namespace gpuward::server {

struct NodeEntry {
  std::string name;
  std::int64_t revision = 0;
  NodeSpec spec = {};
  NodeStatus status = {};
};

/// Which replicas are running, and since when each of the others has been known not to.
struct Liveness {
  std::set<std::string> alive;
  std::map<std::string, WallTime> ended;
  WallTime started;  ///< This one. Stands in for the end of those that it never saw.
};

/// How long the nodes of a replica that has ended count as unknown, before they are down.
inline constexpr std::chrono::seconds kTimeToComeBack{150};

/// With its GPUs only if they are wanted. Those of a node that is not connected have no readings.
NodeView ViewOf(const NodeEntry& entry, const Liveness& liveness, WallTime now, bool with_gpus);

class NodeRegistry {
 public:
  /// Members never change, so any thread may read one that it has been given.
  using Members = std::map<std::string, std::shared_ptr<const NodeEntry>>;

  NodeRegistry(std::string replica, WallTime now)
      : replica_(std::move(replica)), liveness_{{replica_}, {}, now} {}

  const std::string& Replica() const { return replica_; }
  std::int64_t Revision() const { return revision_; }
  Liveness& TheLiveness() { return liveness_; }

  /// Those that have been removed are among them.
  const Members& All() const { return members_; }

  /// By its name, or by the part before its first dot if that is one node's alone. Null if there is
  /// none.
  std::shared_ptr<const NodeEntry> Find(const std::string& name) const;

  /// Rows may come twice, and out of order. Gives the names of those that were news.
  std::vector<std::string> Apply(std::vector<NodeRow> rows);

  void SetPresence(const std::string& name, NodeStatus status);

 private:
  std::string replica_;
  Liveness liveness_;
  Members members_;
  std::int64_t revision_ = 0;
};

}  // namespace gpuward::server
