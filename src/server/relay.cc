#include "server/relay.h"

namespace gpuward::server {

using snapshot::Letter;
using snapshot::QueryResult;

Relay::Relay(net::EventLoop& loop, Roster& roster, Hub& hub, Vault& vault,
             std::unique_ptr<store::Postgres> listener)
    : loop_(loop), roster_(roster), hub_(hub) {
  if (!listener) return;
  post_.emplace(
      loop, std::move(listener), vault, roster.Replica(),
      [this](Letter letter, std::chrono::nanoseconds age) { OnLetter(std::move(letter), age); });
}

bool Relay::IsElsewhere(const Member& member) const {
  return post_ && member.presence.replica != roster_.Replica();
}

net::Later<Receipt> Relay::Dispatch(const Member& member, const Command& command,
                                    std::chrono::nanoseconds age) {
  return net::Later<Receipt>([this, &member, command, age](std::function<void(Receipt)> done) {
    if (!IsElsewhere(member)) {
      hub_.Dispatch(member.name, command, age, std::move(done));
      return;
    }
    const Receipt late{member.name,
                       command,
                       Fate::kUnknown,
                       {Denial::kTimedOut, member.name + "'s replica has not answered in time"}};
    Forward(member.presence.replica, {.node = member.name, .command = command, .age = age},
            command.timeout + 2 * kTimeToReturn,
            {.receipt = Unreachable(member.name, command, "its replica does not answer")},
            {.receipt = late}, [done = std::move(done), late](const Letter& answer) {
              done(answer.receipt.value_or(late));
            });
  });
}

net::Later<QueryResult> Relay::Ask(const Member& member, snapshot::Query query) {
  return net::Later<QueryResult>(
      [this, &member, query = std::move(query)](std::function<void(QueryResult)> done) {
        IsElsewhere(member) ? AskElsewhere(member, query, std::move(done))
                            : hub_.Ask(member.name, query, std::move(done));
      });
}

void Relay::AskElsewhere(const Member& member, const snapshot::Query& query,
                         std::function<void(QueryResult)> done) {
  const QueryResult late = Unanswered(Denial::kTimedOut, member.name);
  Forward(
      member.presence.replica, {.node = member.name, .query = query},
      kTimeToAnswerQuery + kTimeToReturn, {.result = Unanswered(Denial::kUnreachable, member.name)},
      {.result = late},
      [done = std::move(done), late](const Letter& answer) { done(answer.result.value_or(late)); });
}

void Relay::Forward(const std::string& replica, Letter letter, std::chrono::nanoseconds patience,
                    Letter if_unread, Letter if_late, std::function<void(Letter)> done) {
  const std::int64_t ticket = letter.ticket = ++last_ticket_;
  letter.sender = roster_.Replica();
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
  awaited.unread->After(std::min<std::chrono::nanoseconds>(kTimeToTake, patience) / 2);
  awaited.late->After(patience);
}

void Relay::Conclude(std::int64_t ticket, Letter answer) {
  if (auto awaited = awaited_.extract(ticket)) awaited.mapped().done(std::move(answer));
}

void Relay::OnLetter(Letter letter, std::chrono::nanoseconds age) {
  const std::int64_t ticket = letter.ticket;
  const std::string sender = letter.sender;
  if (letter.command) {
    hub_.Dispatch(letter.node, *letter.command, letter.age + std::max(age, {}),
                  [this, sender, ticket](Receipt receipt) {
                    post_->Send(sender, {.ticket = ticket, .receipt = std::move(receipt)});
                  });
  } else if (letter.query) {
    hub_.Ask(letter.node, *letter.query, [this, sender, ticket](QueryResult result) {
      post_->Send(sender, {.ticket = ticket, .result = std::move(result)});
    });
  } else {
    Conclude(ticket, std::move(letter));
  }
}

}  // namespace gpuward::server
