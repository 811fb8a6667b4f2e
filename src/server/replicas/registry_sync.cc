#include "server/replicas/registry_sync.h"

#include "base/log.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kFlushPeriod = 100ms;
constexpr auto kUrgentFlush = 5ms;
constexpr auto kBeatPeriod = 1s;
constexpr auto kLongestPause = 6s;
// A request's work waits behind a flush, so each is kept short.
constexpr std::size_t kMaxInFlush = 200;

}  // namespace

RegistrySync::RegistrySync(net::EventLoop& loop, NodeRegistry& registry,
                           DatabaseWorker& database_worker, bool shared,
                           std::function<void(const std::string&)> on_news)
    : registry_(registry),
      database_worker_(database_worker),
      shared_(shared),
      on_news_(std::move(on_news)),
      flush_(loop, [this] { Flush(); }),
      beat_(loop, [this] { Beat(); }) {
  if (!shared_) return;
  flush_.After(0s);
  beat_.After(0s);
}

RegistrySync::~RegistrySync() {
  while (!changed_.empty())
    database_worker_.Fetch(
        [changed = TakeChanged()](FleetStore& records) { return records.PutPresences(changed); },
        [](const Result<>&) {});
  database_worker_.Fetch([replica = registry_.Replica()](
                             FleetStore& records) { return records.ForgetReplica(replica); },
                         [](const Result<>&) {});
}

void RegistrySync::Touch(const std::string& name, bool material) {
  if (!material && !shared_) return;
  changed_.insert(name);
  if (material && !std::exchange(urgent_, true) && !flushing_) flush_.After(kUrgentFlush);
}

net::AwaitCallback<Result<>> RegistrySync::CatchUp(DatabaseWorker& through) {
  return net::AwaitCallback<Result<>>([this, &through](std::function<void(Result<>)> done) {
    through.Fetch([after = registry_.Revision(), replica = registry_.Replica()](
                      FleetStore& records) { return records.NodesAfter(after, replica); },
                  [this, done = std::move(done)](Result<std::vector<NodeRow>> rows) {
                    if (!rows) {
                      done(Failure(rows.error()));
                      return;
                    }
                    for (const std::string& name : registry_.Apply(*std::move(rows)))
                      on_news_(name);
                    done({});
                  });
  });
}

std::vector<std::pair<std::string, NodeStatus>> RegistrySync::TakeChanged() {
  std::vector<std::pair<std::string, NodeStatus>> taken;
  while (!changed_.empty() && taken.size() < kMaxInFlush) {
    std::string name = std::move(changed_.extract(changed_.begin()).value());
    const NodeStatus& status = registry_.All().at(name)->status;
    if (status.replica == registry_.Replica()) taken.emplace_back(std::move(name), status);
  }
  return taken;
}

net::Coroutine RegistrySync::Flush() {
  flushing_ = true;
  urgent_ = false;
  const auto changed =
      std::make_shared<const std::vector<std::pair<std::string, NodeStatus>>>(TakeChanged());
  Result<> outcome;
  if (!changed->empty())
    outcome = co_await database_worker_.Run(
        [changed](FleetStore& records) { return records.PutPresences(*changed); });
  if (!outcome) {
    for (const auto& [name, status] : *changed) changed_.insert(name);
  }
  if (outcome && shared_) outcome = co_await CatchUp(database_worker_);
  NoteOutcome(outcome);
  flushing_ = false;
  urgent_ = (urgent_ || changed->size() == kMaxInFlush) && !changed_.empty();
  if (!outcome) {
    urgent_ = true;
    flush_.After(kBeatPeriod);
  } else if (shared_ || !changed_.empty()) {
    flush_.After(urgent_ ? kUrgentFlush : kFlushPeriod);
  }
}

// Each goes by its own clock, and judges only while it can itself reach the database.
net::Coroutine RegistrySync::Beat() {
  const auto beats = co_await database_worker_.Run(
      [replica = registry_.Replica()](FleetStore& records) { return records.Beat(replica); });
  beat_.After(kBeatPeriod);
  if (!beats) co_return;
  const auto now = SinceBoot();
  const bool was_away = now - std::exchange(beat_at_, now) > kLongestPause / 2;
  std::map<std::string, Pulse> pulses;
  for (const auto& [replica, count] : *beats) {
    const Pulse before = pulses_[replica];
    const Pulse pulse{count, before.beats == count && !was_away ? before.changed_at : now};
    if (now - pulse.changed_at < kLongestPause) {
      pulses[replica] = pulse;
    } else {
      database_worker_.Fetch(
          [replica](FleetStore& records) { return records.ForgetReplica(replica); },
          [](const Result<>&) {});
    }
  }
  pulses_ = std::move(pulses);
  Liveness& liveness = registry_.TheLiveness();
  for (const std::string& replica : std::exchange(liveness.alive, {})) {
    if (!pulses_.contains(replica)) liveness.ended[replica] = std::chrono::system_clock::now();
  }
  for (const auto& [replica, pulse] : pulses_) liveness.alive.insert(replica);
}

void RegistrySync::NoteOutcome(const Result<>& outcome) {
  const std::string trouble = outcome ? "" : OneLine(outcome.error());
  if (std::exchange(trouble_, trouble) == trouble) return;
  outcome ? LogInfo("the database answers again") : Log(LogLevel::kWarning, trouble);
}

}  // namespace gpuward::server
