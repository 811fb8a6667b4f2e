#include "server/replicas/registry_sync.h"

#include "base/log.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kFlushPeriod = 100ms;
constexpr auto kUrgentFlushDelay = 5ms;
constexpr auto kHeartbeatPeriod = 1s;
constexpr auto kReplicaTimeout = 6s;
// With SQLite, requests wait in the same queue as a flush, so each flush is kept short.
constexpr std::size_t kMaxStatusesPerFlush = 200;

}  // namespace

RegistrySync::RegistrySync(net::EventLoop& loop, NodeRegistry& registry,
                           DatabaseWorker& database_worker, bool shared,
                           std::function<void(const std::string&)> on_node_changed)
    : registry_(registry),
      database_worker_(database_worker),
      shared_(shared),
      on_node_changed_(std::move(on_node_changed)),
      flush_timer_(loop, [this] { Flush(); }),
      heartbeat_timer_(loop, [this] { ExchangeHeartbeats(); }) {
  if (!shared_) return;
  flush_timer_.After(0s);
  heartbeat_timer_.After(0s);
}

RegistrySync::~RegistrySync() {
  while (!changed_.empty())
    database_worker_.Fetch(
        [changed = TakeChanged()](FleetStore& database) { return database.PutStatuses(changed); },
        [](const Result<>&) {});
  ForgetReplica(registry_.ReplicaId());
}

void RegistrySync::ForgetReplica(const std::string& replica) {
  database_worker_.Fetch(
      [replica](FleetStore& database) { return database.ForgetReplica(replica); },
      [](const Result<>&) {});
}

void RegistrySync::MarkChanged(const std::string& name, bool significant) {
  if (!significant && !shared_) return;
  changed_.insert(name);
  if (significant && !std::exchange(urgent_, true) && !flushing_)
    flush_timer_.After(kUrgentFlushDelay);
}

net::AwaitCallback<Result<>> RegistrySync::CatchUp(DatabaseWorker& through) {
  return net::AwaitCallback<Result<>>([this, &through](std::function<void(Result<>)> done) {
    through.Fetch([after = registry_.Revision(), replica = registry_.ReplicaId()](
                      FleetStore& database) { return database.NodesChangedAfter(after, replica); },
                  [this, done = std::move(done)](Result<std::vector<StoredNode>> rows) {
                    if (!rows) {
                      done(Failure(rows.error()));
                      return;
                    }
                    for (const std::string& name : registry_.Apply(*std::move(rows)))
                      on_node_changed_(name);
                    done({});
                  });
  });
}

NodeStatuses RegistrySync::TakeChanged() {
  NodeStatuses statuses;
  while (!changed_.empty() && statuses.size() < kMaxStatusesPerFlush) {
    std::string name = std::move(changed_.extract(changed_.begin()).value());
    const NodeStatus& status = registry_.All().at(name)->status;
    if (status.replica == registry_.ReplicaId()) statuses.emplace_back(std::move(name), status);
  }
  return statuses;
}

net::Coroutine RegistrySync::Flush() {
  flushing_ = true;
  urgent_ = false;
  const auto changed = std::make_shared<const NodeStatuses>(TakeChanged());
  Result<> outcome;
  if (!changed->empty())
    outcome = co_await database_worker_.Run(
        [changed](FleetStore& database) { return database.PutStatuses(*changed); });
  if (!outcome) {
    for (const auto& [name, status] : *changed) changed_.insert(name);
  }
  if (outcome && shared_) outcome = co_await CatchUp(database_worker_);
  LogIfChanged(outcome);
  flushing_ = false;
  urgent_ = (urgent_ || changed->size() == kMaxStatusesPerFlush) && !changed_.empty();
  if (!outcome) {
    urgent_ = true;
    flush_timer_.After(kHeartbeatPeriod);
  } else if (shared_ || !changed_.empty()) {
    flush_timer_.After(urgent_ ? kUrgentFlushDelay : kFlushPeriod);
  }
}

// A replica counts as stopped once its heartbeat count has not changed for a while. That time is
// measured on this replica's clock, and only while this replica can reach the database.
net::Coroutine RegistrySync::ExchangeHeartbeats() {
  const auto beats =
      co_await database_worker_.Run([replica = registry_.ReplicaId()](FleetStore& database) {
        return database.Heartbeat(replica);
      });
  heartbeat_timer_.After(kHeartbeatPeriod);
  if (!beats) co_return;
  const auto now = SinceBoot();
  const bool database_was_away = now - std::exchange(last_heartbeat_at_, now) > kReplicaTimeout / 2;
  std::map<std::string, HeartbeatCount> heartbeats;
  for (const auto& [replica, count] : *beats) {
    const HeartbeatCount before = heartbeats_[replica];
    const HeartbeatCount heartbeat{
        count, before.count == count && !database_was_away ? before.changed_at : now};
    if (now - heartbeat.changed_at < kReplicaTimeout) {
      heartbeats[replica] = heartbeat;
    } else {
      ForgetReplica(replica);
    }
  }
  heartbeats_ = std::move(heartbeats);
  ReplicaLiveness& liveness = registry_.Replicas();
  for (const std::string& replica : std::exchange(liveness.alive, {})) {
    if (!heartbeats_.contains(replica))
      liveness.stopped_at[replica] = std::chrono::system_clock::now();
  }
  for (const auto& [replica, heartbeat] : heartbeats_) liveness.alive.insert(replica);
}

void RegistrySync::LogIfChanged(const Result<>& outcome) {
  const std::string error = outcome ? "" : MessageWithHint(outcome.error());
  if (std::exchange(last_error_, error) == error) return;
  outcome ? LogInfo("the database answers again") : Log(LogLevel::kWarning, error);
}

}  // namespace gpuward::server
