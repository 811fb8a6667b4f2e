#include "server/replicas/relay.h"

namespace gpuward::server {

using wire::NodeQueryResult;
using wire::ReplicaMessage;

Relay::Relay(net::EventLoop& loop, NodeRegistry& registry, NodeConnections& connections,
             DatabaseWorker& database_worker, std::unique_ptr<store::Postgres> listener)
    : loop_(loop), registry_(registry), connections_(connections) {
  if (!listener) return;
  post_.emplace(loop, std::move(listener), database_worker, registry.Replica(),
                [this](ReplicaMessage letter, std::chrono::nanoseconds age) {
                  OnLetter(std::move(letter), age);
                });
}

bool Relay::IsElsewhere(const NodeEntry& entry) const {
  return post_ && entry.status.replica != registry_.Replica();
}

net::AwaitCallback<Receipt> Relay::Dispatch(const NodeEntry& entry, const Command& command,
                                            std::chrono::nanoseconds age) {
  return net::AwaitCallback<Receipt>(
      [this, &entry, command, age](std::function<void(Receipt)> done) {
        if (!IsElsewhere(entry)) {
          connections_.Dispatch(entry.name, command, age, std::move(done));
          return;
        }
        const Receipt late{
            entry.name, command, Outcome::kUnknown,
            Error{ErrorCode::kTimedOut, entry.name + "'s replica has not answered in time"}};
        Forward(entry.status.replica, {.node = entry.name, .command = command, .age = age},
                command.timeout + 2 * kTimeToReturn,
                {.receipt = Unreachable(entry.name, command, "its replica does not answer")},
                {.receipt = late}, [done = std::move(done), late](const ReplicaMessage& answer) {
                  done(answer.receipt.value_or(late));
                });
      });
}

net::AwaitCallback<NodeQueryResult> Relay::Ask(const NodeEntry& entry, wire::NodeQuery query) {
  return net::AwaitCallback<NodeQueryResult>(
      [this, &entry, query = std::move(query)](std::function<void(NodeQueryResult)> done) {
        IsElsewhere(entry) ? AskElsewhere(entry, query, std::move(done))
                           : connections_.Ask(entry.name, query, std::move(done));
      });
}

void Relay::AskElsewhere(const NodeEntry& entry, const wire::NodeQuery& query,
                         std::function<void(NodeQueryResult)> done) {
  const NodeQueryResult late = Unanswered(ErrorCode::kTimedOut, entry.name);
  Forward(entry.status.replica, {.node = entry.name, .query = query},
          kTimeToAnswerQuery + kTimeToReturn,
          {.result = Unanswered(ErrorCode::kUnreachable, entry.name)}, {.result = late},
          [done = std::move(done), late](const ReplicaMessage& answer) {
            done(answer.result.value_or(late));
          });
}

void Relay::Forward(const std::string& replica, ReplicaMessage letter,
                    std::chrono::nanoseconds timeout, ReplicaMessage if_unread,
                    ReplicaMessage if_late, std::function<void(ReplicaMessage)> done) {
  const std::int64_t ticket = letter.ticket = ++last_ticket_;
  letter.sender = registry_.Replica();
  Awaited& awaited = awaited_[ticket];
  awaited.done = std::move(done);
  awaited.unread = std::make_unique<net::Timer>(
      loop_, [this, ticket, id = post_->Send(replica, letter), if_unread = std::move(if_unread)] {
        post_->Withdraw(id, [this, ticket, if_unread](bool unread) {
          if (unread) Conclude(ticket, if_unread);
        });
      });
  awaited.late = std::make_unique<net::Timer>(
      loop_, [this, ticket, if_late = std::move(if_late)] { Conclude(ticket, if_late); });
  awaited.unread->After(std::min<std::chrono::nanoseconds>(kTimeToTake, timeout) / 2);
  awaited.late->After(timeout);
}

void Relay::Conclude(std::int64_t ticket, ReplicaMessage answer) {
  if (auto awaited = awaited_.extract(ticket)) awaited.mapped().done(std::move(answer));
}

void Relay::OnLetter(ReplicaMessage letter, std::chrono::nanoseconds age) {
  const std::int64_t ticket = letter.ticket;
  const std::string sender = letter.sender;
  if (letter.command) {
    connections_.Dispatch(letter.node, *letter.command, letter.age + std::max(age, {}),
                          [this, sender, ticket](Receipt receipt) {
                            post_->Send(sender, {.ticket = ticket, .receipt = std::move(receipt)});
                          });
  } else if (letter.query) {
    connections_.Ask(letter.node, *letter.query, [this, sender, ticket](NodeQueryResult result) {
      post_->Send(sender, {.ticket = ticket, .result = std::move(result)});
    });
  } else {
    Conclude(ticket, std::move(letter));
  }
}

}  // namespace gpuward::server
