// Letters between replicas, through PostgreSQL. So replicas need not know or reach each other.
#pragma once

#include <thread>

#include "server/records/database_worker.h"
#include "store/postgres.h"

namespace gpuward::server {

class ReplicaChannel {
 public:
  /// Called on the loop, with how long ago the letter was sent. That is by the database's clock.
  using OnLetter = std::function<void(wire::ReplicaMessage, std::chrono::nanoseconds age)>;

  /// It waits for letters on `connection`, and sends them through the vault.
  ReplicaChannel(net::EventLoop& loop, std::unique_ptr<store::Postgres> connection,
                 DatabaseWorker& database_worker, const std::string& replica, OnLetter on_letter);

  /// Gives the letter's ID.
  std::string Send(const std::string& recipient, const wire::ReplicaMessage& letter);

  /// `done` is told whether it was still there, and so has not been read and never will be.
  void Withdraw(const std::string& id, std::function<void(bool)> done);

 private:
  DatabaseWorker& database_worker_;
  std::jthread carrier_;
};

}  // namespace gpuward::server
