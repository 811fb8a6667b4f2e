// Gets a command or a query to any connected node, whichever replica holds its link.
#pragma once

#include "server/hub.h"
#include "server/post_office.h"

namespace gpuward::server {

class Relay {
 public:
  /// `listener` is null where there are no other replicas.
  Relay(net::EventLoop& loop, Roster& roster, Hub& hub, Vault& vault,
        std::unique_ptr<store::Postgres> listener);

  // For `co_await`. As the hub's.
  net::Later<Receipt> Dispatch(const Member& member, const Command& command,
                               std::chrono::nanoseconds age);
  net::Later<snapshot::QueryResult> Ask(const Member& member, snapshot::Query query);

  /// Only for a node whose link another replica holds.
  void AskElsewhere(const Member& member, const snapshot::Query& query,
                    std::function<void(snapshot::QueryResult)> done);

 private:
  struct Awaited {
    std::function<void(snapshot::Letter)> done;
    std::unique_ptr<net::Timer> unread;
    std::unique_ptr<net::Timer> late;
  };

  bool IsElsewhere(const Member& member) const;
  /// Without an answer, `done` gets `if_unread` or `if_late`.
  void Forward(const std::string& replica, snapshot::Letter letter,
               std::chrono::nanoseconds patience, snapshot::Letter if_unread,
               snapshot::Letter if_late, std::function<void(snapshot::Letter)> done);
  void Conclude(std::int64_t ticket, snapshot::Letter answer);
  void OnLetter(snapshot::Letter letter, std::chrono::nanoseconds age);

  net::EventLoop& loop_;
  Roster& roster_;
  Hub& hub_;
  std::map<std::int64_t, Awaited> awaited_;
  std::int64_t last_ticket_ = 0;
  std::optional<PostOffice> post_;
};

}  // namespace gpuward::server
