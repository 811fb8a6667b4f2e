// This replica's in-memory copy of the fleet's nodes, and the view of a node that users get. It
// does no I/O and reads no clock. Use the registry on the event loop's thread only.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "server/nodes/uuid_index.h"
#include "server/records/fleet_store.h"

namespace gpuward::server {

/// What the registry knows about one node.
struct NodeEntry {
  std::string name;
  std::int64_t revision = 0;  ///< The fleet's revision when the node's row was last changed.
  NodeSpec spec = {};
  NodeStatus status = {};
};

/// Which replicas of the server are running, by their IDs.
struct ReplicaLiveness {
  std::set<std::string> alive;
  std::map<std::string, WallTime>
      stopped_at;  ///< When this replica saw that a replica had stopped.
  /// When this replica started. It serves as the stop time of replicas that stopped earlier.
  WallTime started_at;
};

/// The nodes of a replica that has stopped count as unknown for this long, and then as down.
inline constexpr std::chrono::seconds kReconnectGracePeriod{150};

/// Works out a node's state, health and totals. The view lists the GPUs only if `with_gpus` is set.
/// The GPUs of a node that is not connected have no readings and no holders. The view has the
/// holders' user names, and lacks `duplicate_uuids`.
NodeView BuildNodeView(const NodeEntry& entry, const ReplicaLiveness& liveness, WallTime now,
                       bool with_gpus);

/// Returns what is known once `row` has been read. `known` is null for a new node. Its status is
/// kept unless the row has one of the same or a later connection.
NodeEntry MergeRow(const NodeEntry* known, StoredNode row);

class NodeRegistry {
 public:
  /// A change replaces an entry and never edits it, so a thread may read any entry that it holds.
  using Entries = std::map<std::string, std::shared_ptr<const NodeEntry>>;

  NodeRegistry(std::string replica_id, WallTime now)
      : replica_id_(std::move(replica_id)), liveness_{{replica_id_}, {}, now} {}

  const std::string& ReplicaId() const { return replica_id_; }
  /// Returns the newest revision that has been read from the database.
  std::int64_t Revision() const { return revision_; }
  ReplicaLiveness& Replicas() { return liveness_; }

  /// Returns every node by name, including the nodes that have been removed.
  const Entries& All() const { return entries_; }

  /// Finds a node by its name, or by the part before the first dot if only one node matches that.
  /// Returns null if there is no such node, or if it has been removed.
  std::shared_ptr<const NodeEntry> Find(const std::string& name) const;

  /// Merges rows from the database, which may arrive twice or out of order. Returns the names of
  /// the nodes that changed.
  std::vector<std::string> Apply(std::vector<StoredNode> rows);

  void SetStatus(const std::string& name, NodeStatus status);

  /// Returns the node's GPUs that another node reports too, if both nodes are connected.
  std::vector<DuplicateUuid> DuplicateUuidsOf(const NodeEntry& entry) const;
  /// Returns the same for every node that has any, at a cost that grows only with their number.
  std::map<std::string, std::vector<DuplicateUuid>> AllDuplicateUuids() const;

 private:
  void Replace(std::shared_ptr<const NodeEntry>& entry, std::shared_ptr<const NodeEntry> next);
  /// Returns the first of `nodes` that is connected and is not `node`, or else null.
  const std::string* FindOtherConnected(const std::set<std::string>& nodes,
                                        const std::string& node) const;

  std::string replica_id_;
  ReplicaLiveness liveness_;
  Entries entries_;
  UuidIndex uuids_;
  std::int64_t revision_ = 0;
};

}  // namespace gpuward::server
