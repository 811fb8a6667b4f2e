#include "server/repair/breaker.h"

#include "base/log.h"
#include "base/time/clock.h"
#include "model/host_ranges.h"
#include "server/records/record_connection.h"
#include "server/repair/breaker_store.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollPeriod = 500ms;
constexpr std::size_t kMaxNodesInMessage = 20;

std::string DescribeStop(std::span<const std::string> nodes) {
  const std::size_t named = std::min(nodes.size(), kMaxNodesInMessage);
  return fmt::format(
      "all repair has stopped, because {} nodes failed within {} minutes: {}{}", nodes.size(),
      kFailureWindow.count(), FoldHostNames(nodes.first(named)),
      named < nodes.size() ? fmt::format(" and {} more", nodes.size() - named) : std::string());
}

}  // namespace

RepairBreaker::RepairBreaker(net::EventLoop& loop, NodeRegistry& registry,
                             RegistrySync& registry_sync, DatabaseWorker& database_worker,
                             NodeConnections& connections, BreakerLimits limits,
                             StopCallback on_stopped)
    : registry_(registry),
      registry_sync_(registry_sync),
      database_worker_(database_worker),
      connections_(connections),
      limits_(limits),
      on_stopped_(std::move(on_stopped)),
      timer_(loop, [this] { Poll(); }) {
  timer_.After(0s);
}

net::Coroutine RepairBreaker::Poll() {
  // The registry has to learn the permits that the last update has stored.
  const Result<> caught_up = co_await registry_sync_.CatchUp(database_worker_);
  Result<BreakerStatus> status = co_await Update();
  if (!caught_up) status = Failure(caught_up.error());
  timer_.After(kPollPeriod);
  const std::string error = status ? "" : MessageWithHint(status.error());
  if (std::exchange(last_error_, error) != error && !status)
    LogWarning("the breaker cannot use the database: {}", error);
}

net::AwaitCallback<Result<BreakerStatus>> RepairBreaker::Update() {
  using Done = std::function<void(Result<BreakerStatus>)>;
  return net::AwaitCallback<Result<BreakerStatus>>([this](Done done) {
    const std::shared_ptr<const FleetSnapshot> fleet = TakeSnapshot();
    database_worker_.Fetch(
        [fleet, limits = limits_](FleetStore& database) {
          return DecideAndStore(database, *fleet, limits);
        },
        [this, fleet, done = std::move(done)](Result<BreakerDecision> decision) {
          if (decision) {
            Announce(*decision);
            done(std::move(decision->status));
          } else {
            WithdrawPermits(*fleet);
            done(Failure(decision.error()));
          }
        });
  });
}

net::AwaitCallback<Result<>> RepairBreaker::Reset(Receipt audit_record) {
  return database_worker_.Run(
      [fleet = TakeSnapshot(), audit_record = std::move(audit_record)](FleetStore& database) {
        return ResetBreaker(database, *fleet, audit_record);
      });
}

std::shared_ptr<const FleetSnapshot> RepairBreaker::TakeSnapshot() {
  FleetSnapshot fleet{.revision = registry_.Revision(),
                      .replica = registry_.ReplicaId(),
                      .alive_replicas = registry_.Replicas().alive,
                      .now = std::chrono::system_clock::now()};
  fleet.nodes.reserve(registry_.All().size());
  const std::chrono::nanoseconds now = SinceBoot();
  const auto before = std::exchange(first_seen_, {});
  for (const auto& [name, node] : registry_.All()) {
    fleet.nodes.push_back(node);
    if (!node->status.connected || node->status.replica != fleet.replica) continue;
    for (std::string& id : RepairsThatNeedPermit(node->status.summary)) {
      const std::pair key(name, std::move(id));
      const auto since = first_seen_[key] = before.contains(key) ? before.at(key) : now;
      if (now - since >= limits_.delay) fleet.settled.insert(key);
    }
  }
  return std::make_shared<const FleetSnapshot>(std::move(fleet));
}

void RepairBreaker::Announce(const BreakerDecision& decision) {
  last_status_ = decision.status;
  connections_.TellRepairPermits(decision.answers);
  if (!decision.state.stopped_at) return;
  const std::string key = fmt::format("breaker:{}", Milliseconds(*decision.state.stopped_at));
  if (std::exchange(last_stop_key_, key) == key) return;
  on_stopped_(
      key, DescribeStop(decision.state.stopped_by),
      "look for a common cause, such as power, cooling or a new driver, and then run `gpuward "
      "repair breaker --reset`");
}

// Without the database, this replica cannot know whether another has stopped all repair.
void RepairBreaker::WithdrawPermits(const FleetSnapshot& fleet) {
  std::map<std::string, RepairPermit> answers;
  for (const auto& node : fleet.nodes) {
    if (!RepairsThatNeedPermit(node->status.summary).empty())
      answers[node->name].refusal = "the server cannot use its database, so it permits no repair";
  }
  connections_.TellRepairPermits(answers);
}

}  // namespace gpuward::server
