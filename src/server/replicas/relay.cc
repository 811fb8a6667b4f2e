#include "server/replicas/relay.h"

namespace gpuward::server {

using wire::NodeQueryResult;
using wire::ReplicaMessage;

ReplicaRelay::ReplicaRelay(net::EventLoop& loop, NodeRegistry& registry,
                           NodeConnections& connections, DatabaseWorker& database_worker,
                           std::unique_ptr<store::PostgresDatabase> listener)
    : loop_(loop), registry_(registry), connections_(connections) {
  if (!listener) return;
  channel_.emplace(loop, std::move(listener), database_worker, registry.ReplicaId(),
                   [this](ReplicaMessage message, std::chrono::nanoseconds age) {
                     OnMessage(std::move(message), age);
                   });
}

bool ReplicaRelay::IsOnOtherReplica(const NodeEntry& entry) const {
  return channel_ && entry.status.replica != registry_.ReplicaId();
}

net::AwaitCallback<Receipt> ReplicaRelay::Dispatch(const NodeEntry& entry, const Command& command,
                                                   std::chrono::nanoseconds age) {
  return net::AwaitCallback<Receipt>(
      [this, &entry, command, age](std::function<void(Receipt)> done) {
        if (!IsOnOtherReplica(entry)) {
          connections_.Dispatch(entry.name, command, age, std::move(done));
          return;
        }
        const Receipt late{
            entry.name, command, Outcome::kUnknown,
            Error{ErrorCode::kTimedOut, entry.name + "'s replica has not answered in time"}};
        Forward(entry.status.replica, {.node = entry.name, .command = command, .age = age},
                command.timeout + 2 * kReplyTransitTime,
                {.receipt = UnreachableReceipt(entry.name, command, "its replica does not answer")},
                {.receipt = late}, [done = std::move(done), late](const ReplicaMessage& answer) {
                  done(answer.receipt.value_or(late));
                });
      });
}

net::AwaitCallback<NodeQueryResult> ReplicaRelay::Ask(const NodeEntry& entry,
                                                      wire::NodeQuery query) {
  return net::AwaitCallback<NodeQueryResult>(
      [this, &entry, query = std::move(query)](QueryCallback done) {
        IsOnOtherReplica(entry) ? AskOtherReplica(entry, query, std::move(done))
                                : connections_.Ask(entry.name, query, std::move(done));
      });
}

void ReplicaRelay::AskOtherReplica(const NodeEntry& entry, const wire::NodeQuery& query,
                                   QueryCallback done) {
  const NodeQueryResult late = UnansweredQuery(ErrorCode::kTimedOut, entry.name);
  Forward(entry.status.replica, {.node = entry.name, .query = query},
          kQueryTimeout + kReplyTransitTime,
          {.result = UnansweredQuery(ErrorCode::kUnreachable, entry.name)}, {.result = late},
          [done = std::move(done), late](const ReplicaMessage& answer) {
            done(answer.result.value_or(late));
          });
}

void ReplicaRelay::Forward(const std::string& replica, ReplicaMessage message,
                           std::chrono::nanoseconds timeout, ReplicaMessage if_unread,
                           ReplicaMessage if_late, std::function<void(ReplicaMessage)> done) {
  const std::int64_t request_id = message.request_id = ++last_request_id_;
  message.sender = registry_.ReplicaId();
  PendingRequest& pending = pending_[request_id];
  pending.done = std::move(done);
  pending.withdraw_timer = std::make_unique<net::Timer>(
      loop_,
      [this, request_id, id = channel_->Send(replica, message), if_unread = std::move(if_unread)] {
        channel_->Withdraw(id, [this, request_id, if_unread](bool unread) {
          if (unread) Finish(request_id, if_unread);
        });
      });
  pending.timeout_timer = std::make_unique<net::Timer>(
      loop_, [this, request_id, if_late = std::move(if_late)] { Finish(request_id, if_late); });
  pending.withdraw_timer->After(std::min<std::chrono::nanoseconds>(kAcceptTimeout, timeout) / 2);
  pending.timeout_timer->After(timeout);
}

void ReplicaRelay::Finish(std::int64_t request_id, ReplicaMessage answer) {
  if (auto pending = pending_.extract(request_id)) pending.mapped().done(std::move(answer));
}

void ReplicaRelay::OnMessage(ReplicaMessage message, std::chrono::nanoseconds age) {
  const std::int64_t request_id = message.request_id;
  const std::string sender = message.sender;
  if (message.command) {
    connections_.Dispatch(message.node, *message.command, message.age + std::max(age, {}),
                          [this, sender, request_id](Receipt receipt) {
                            channel_->Send(
                                sender, {.request_id = request_id, .receipt = std::move(receipt)});
                          });
  } else if (message.query) {
    connections_.Ask(
        message.node, *message.query, [this, sender, request_id](NodeQueryResult result) {
          channel_->Send(sender, {.request_id = request_id, .result = std::move(result)});
        });
  } else {
    Finish(request_id, std::move(message));
  }
}

}  // namespace gpuward::server
