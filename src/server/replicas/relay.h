// Delivers a command or a query to any connected node. If the node is connected to another replica,
// the relay forwards the request to that replica. Use it on the event loop's thread only.
#pragma once

#include "server/nodes/connections.h"
#include "server/replicas/channel.h"

namespace gpuward::server {

class ReplicaRelay {
 public:
  /// `listener` is the database connection on which other replicas' messages arrive. It is null
  /// with SQLite, where there are no other replicas.
  ReplicaRelay(net::EventLoop& loop, NodeRegistry& registry, NodeConnections& connections,
               DatabaseWorker& database_worker, std::unique_ptr<store::PostgresDatabase> listener);

  // When awaited, these two act like the methods of `NodeConnections` that have the same names.
  net::AwaitCallback<Receipt> Dispatch(const NodeEntry& entry, const Command& command,
                                       std::chrono::nanoseconds age);
  net::AwaitCallback<wire::NodeQueryResult> Ask(const NodeEntry& entry, wire::NodeQuery query);

  /// The node must be connected to another replica.
  void AskOtherReplica(const NodeEntry& entry, const wire::NodeQuery& query, QueryCallback done);

 private:
  struct PendingRequest {
    std::function<void(wire::ReplicaMessage)> done;
    std::unique_ptr<net::Timer> withdraw_timer;
    std::unique_ptr<net::Timer> timeout_timer;
  };

  bool IsOnOtherReplica(const NodeEntry& entry) const;
  /// `done` gets the replica's answer. It gets `if_unread` if the request could be withdrawn
  /// because the replica did not read it, and `if_late` if no answer comes within `timeout`.
  void Forward(const std::string& replica, wire::ReplicaMessage message,
               std::chrono::nanoseconds timeout, wire::ReplicaMessage if_unread,
               wire::ReplicaMessage if_late, std::function<void(wire::ReplicaMessage)> done);
  void Finish(std::int64_t request_id, wire::ReplicaMessage answer);
  void OnMessage(wire::ReplicaMessage message, std::chrono::nanoseconds age);

  net::EventLoop& loop_;
  NodeRegistry& registry_;
  NodeConnections& connections_;
  std::map<std::int64_t, PendingRequest> pending_;
  std::int64_t last_request_id_ = 0;
  std::optional<ReplicaChannel> channel_;
};

}  // namespace gpuward::server
