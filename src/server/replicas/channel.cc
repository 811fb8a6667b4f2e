#include "server/replicas/channel.h"

#include "base/log.h"
#include "base/system/random.h"
#include "base/system/signal_blocker.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookAnyway = 500ms;

}  // namespace

ReplicaChannel::ReplicaChannel(net::EventLoop& loop, std::unique_ptr<store::Postgres> connection,
                               DatabaseWorker& database_worker, const std::string& replica,
                               OnLetter on_letter)
    : database_worker_(database_worker),
      carrier_(ThreadWithoutSignals<std::jthread>(
          [&loop, sql = std::move(connection), replica,
           on_letter = std::move(on_letter)](const std::stop_token& stop) {
            for (; !stop.stop_requested(); sql->AwaitNotice("gpuward_" + replica, kLookAnyway)) {
              const auto asked_at = SinceBoot();
              std::vector<net::Task> deliveries;
              const auto take = [&](const store::Row& row) {
                const auto sent_at = asked_at - row.Integer(1) * 1ms;
                if (const auto letter = wire::FromBytes<wire::ReplicaMessage>(row.Bytes(0)))
                  deliveries.push_back(loop.Waker(
                      [on_letter, letter, sent_at] { on_letter(*letter, SinceBoot() - sent_at); }));
              };
              // Only one that is known to be gone from the table may be acted on.
              const Result<> taken = sql->Transact(false, [&] {
                return sql->Run(
                    "DELETE FROM letters WHERE recipient = ?1 RETURNING record, "
                    "(extract(epoch FROM clock_timestamp()) * 1000)::bigint - time",
                    {replica}, take);
              });
              for (const net::Task& deliver : taken ? deliveries : std::span<net::Task>())
                deliver();
            }
          })) {}

std::string ReplicaChannel::Send(const std::string& recipient, const wire::ReplicaMessage& letter) {
  std::string id = RandomHex(12);
  database_worker_.Fetch(
      [id, recipient, bytes = wire::ToBytes(letter)](FleetStore& records) {
        return records.Sql().Transact(false, [&] {
          return records.Sql().Run(
              "WITH sent AS (INSERT INTO letters VALUES (?1, ?2, (extract(epoch FROM "
              "clock_timestamp()) * 1000)::bigint, ?3)) "
              "SELECT pg_notify('gpuward_' || ?2, '')",
              {id, recipient, store::Blob{bytes}});
        });
      },
      [recipient](const Result<>& sent) {
        if (!sent)
          LogWarning("cannot pass a request or an answer to replica {}: {}", recipient,
                     OneLine(sent.error()));
      });
  return id;
}

void ReplicaChannel::Withdraw(const std::string& id, std::function<void(bool)> done) {
  database_worker_.Fetch(
      [id](FleetStore& records) {
        return records.Sql().Integer("DELETE FROM letters WHERE id = ?1 RETURNING 1", {id}) == 1;
      },
      std::move(done));
}

}  // namespace gpuward::server
