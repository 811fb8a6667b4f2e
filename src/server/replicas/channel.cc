#include "server/replicas/channel.h"

#include "base/log.h"
#include "base/system/random.h"
#include "base/system/signal_blocker.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollPeriod = 500ms;

}  // namespace

ReplicaChannel::ReplicaChannel(net::EventLoop& loop,
                               std::unique_ptr<store::PostgresDatabase> connection,
                               DatabaseWorker& database_worker, const std::string& replica,
                               OnMessage on_message)
    : database_worker_(database_worker),
      receiver_(ThreadWithoutSignals<std::jthread>([&loop, sql = std::move(connection), replica,
                                                    on_message = std::move(on_message)](
                                                       const std::stop_token& stop) {
        for (; !stop.stop_requested(); sql->AwaitNotification("gpuward_" + replica, kPollPeriod)) {
          const auto asked_at = SinceBoot();
          std::vector<net::Task> deliveries;
          const auto collect = [&](const store::SqlRow& row) {
            const auto sent_at = asked_at - row.Integer(1) * 1ms;
            if (const auto message = wire::FromBytes<wire::ReplicaMessage>(row.Bytes(0)))
              deliveries.push_back(loop.Waker(
                  [on_message, message, sent_at] { on_message(*message, SinceBoot() - sent_at); }));
          };
          // A message is delivered only if its deletion commits, because the sender may
          // withdraw a message that is still in the table.
          const Result<> deleted = sql->Transact(false, [&] {
            return sql->Run(
                "DELETE FROM letters WHERE recipient = ?1 RETURNING record, "
                "(extract(epoch FROM clock_timestamp()) * 1000)::bigint - time",
                {replica}, collect);
          });
          for (const net::Task& deliver : deleted ? deliveries : std::span<net::Task>()) deliver();
        }
      })) {}

std::string ReplicaChannel::Send(const std::string& recipient,
                                 const wire::ReplicaMessage& message) {
  std::string id = RandomHex(12);
  database_worker_.Fetch(
      [id, recipient, bytes = wire::ToBytes(message)](FleetStore& database) {
        return database.Sql().Transact(false, [&] {
          return database.Sql().Run(
              "WITH sent AS (INSERT INTO letters VALUES (?1, ?2, (extract(epoch FROM "
              "clock_timestamp()) * 1000)::bigint, ?3)) "
              "SELECT pg_notify('gpuward_' || ?2, '')",
              {id, recipient, store::Blob{bytes}});
        });
      },
      [recipient](const Result<>& sent) {
        if (!sent)
          LogWarning("cannot pass a request or an answer to replica {}: {}", recipient,
                     MessageWithHint(sent.error()));
      });
  return id;
}

void ReplicaChannel::Withdraw(const std::string& id, std::function<void(bool)> done) {
  database_worker_.Fetch(
      [id](FleetStore& database) {
        return database.Sql().Integer("DELETE FROM letters WHERE id = ?1 RETURNING 1", {id}) == 1;
      },
      std::move(done));
}

}  // namespace gpuward::server
