// Gets a command or a query to any connected node, whichever replica holds its link.
#pragma once

#include "server/nodes/connections.h"
#include "server/replicas/channel.h"

namespace gpuward::server {

class Relay {
 public:
  /// `listener` is null where there are no other replicas.
  Relay(net::EventLoop& loop, NodeRegistry& registry, NodeConnections& connections,
        DatabaseWorker& database_worker, std::unique_ptr<store::Postgres> listener);

  // For `co_await`. As the hub's.
  net::AwaitCallback<Receipt> Dispatch(const NodeEntry& entry, const Command& command,
                                       std::chrono::nanoseconds age);
  net::AwaitCallback<wire::NodeQueryResult> Ask(const NodeEntry& entry, wire::NodeQuery query);

  /// Only for a node whose link another replica holds.
  void AskElsewhere(const NodeEntry& entry, const wire::NodeQuery& query,
                    std::function<void(wire::NodeQueryResult)> done);

 private:
  struct Awaited {
    std::function<void(wire::ReplicaMessage)> done;
    std::unique_ptr<net::Timer> unread;
    std::unique_ptr<net::Timer> late;
  };

  bool IsElsewhere(const NodeEntry& entry) const;
  /// Without an answer, `done` gets `if_unread` or `if_late`.
  void Forward(const std::string& replica, wire::ReplicaMessage letter,
               std::chrono::nanoseconds timeout, wire::ReplicaMessage if_unread,
               wire::ReplicaMessage if_late, std::function<void(wire::ReplicaMessage)> done);
  void Conclude(std::int64_t ticket, wire::ReplicaMessage answer);
  void OnLetter(wire::ReplicaMessage letter, std::chrono::nanoseconds age);

  net::EventLoop& loop_;
  NodeRegistry& registry_;
  NodeConnections& connections_;
  std::map<std::int64_t, Awaited> awaited_;
  std::int64_t last_ticket_ = 0;
  std::optional<ReplicaChannel> post_;
};

}  // namespace gpuward::server
