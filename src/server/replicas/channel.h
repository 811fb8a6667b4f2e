// Carries messages between replicas as rows in PostgreSQL, so that replicas need not reach each
// other. Call it on the event loop's thread, where its callbacks run too.
#pragma once

#include <thread>

#include "server/records/database_worker.h"
#include "store/postgres.h"

namespace gpuward::server {

class ReplicaChannel {
 public:
  /// `age` is how long ago the message was sent, as measured by the database's clock.
  using OnMessage = std::function<void(wire::ReplicaMessage, std::chrono::nanoseconds age)>;

  /// A thread of its own waits on `connection` for the messages to `replica`. Outgoing messages go
  /// through `database_worker`.
  ReplicaChannel(net::EventLoop& loop, std::unique_ptr<store::PostgresDatabase> connection,
                 DatabaseWorker& database_worker, const std::string& replica, OnMessage on_message);

  /// Returns the message's ID.
  std::string Send(const std::string& recipient, const wire::ReplicaMessage& message);

  /// Deletes a message. `done` gets true if the recipient had not read it, and so never will.
  void Withdraw(const std::string& id, std::function<void(bool)> done);

 private:
  DatabaseWorker& database_worker_;
  std::jthread receiver_;
};

}  // namespace gpuward::server
