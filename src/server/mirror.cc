#include "server/mirror.h"

#include "base/log.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kFlushPeriod = 100ms;
constexpr auto kUrgentFlush = 5ms;
constexpr auto kBeatPeriod = 1s;
constexpr auto kLongestPause = 6s;
// A request's work waits behind a flush, so each is kept short.
constexpr std::size_t kMostInFlush = 200;

}  // namespace

Mirror::Mirror(net::EventLoop& loop, Roster& roster, Vault& vault, bool shared,
               std::function<void(const std::string&)> on_news)
    : roster_(roster),
      vault_(vault),
      shared_(shared),
      on_news_(std::move(on_news)),
      flush_(loop, [this] { Flush(); }),
      beat_(loop, [this] { Beat(); }) {
  if (!shared_) return;
  flush_.After(0s);
  beat_.After(0s);
}

Mirror::~Mirror() {
  while (!changed_.empty())
    vault_.Fetch(
        [changed = TakeChanged()](Records& records) { return records.PutPresences(changed); },
        [](const Result<>&) {});
  vault_.Fetch(
      [replica = roster_.Replica()](Records& records) { return records.ForgetReplica(replica); },
      [](const Result<>&) {});
}

void Mirror::Touch(const std::string& name, bool material) {
  if (!material && !shared_) return;
  changed_.insert(name);
  if (material && !std::exchange(urgent_, true) && !flushing_) flush_.After(kUrgentFlush);
}

net::Later<Result<>> Mirror::CatchUp(Vault& through) {
  return net::Later<Result<>>([this, &through](std::function<void(Result<>)> done) {
    through.Fetch([after = roster_.Revision(), replica = roster_.Replica()](
                      Records& records) { return records.NodesAfter(after, replica); },
                  [this, done = std::move(done)](Result<std::vector<NodeRow>> rows) {
                    if (!rows) {
                      done(Failure(rows.error()));
                      return;
                    }
                    for (const std::string& name : roster_.Apply(*std::move(rows))) on_news_(name);
                    done({});
                  });
  });
}

std::vector<std::pair<std::string, Presence>> Mirror::TakeChanged() {
  std::vector<std::pair<std::string, Presence>> taken;
  while (!changed_.empty() && taken.size() < kMostInFlush) {
    std::string name = std::move(changed_.extract(changed_.begin()).value());
    const Presence& presence = roster_.All().at(name)->presence;
    if (presence.replica == roster_.Replica()) taken.emplace_back(std::move(name), presence);
  }
  return taken;
}

net::Flow Mirror::Flush() {
  flushing_ = true;
  urgent_ = false;
  const auto changed =
      std::make_shared<const std::vector<std::pair<std::string, Presence>>>(TakeChanged());
  Result<> outcome;
  if (!changed->empty())
    outcome =
        co_await vault_.Run([changed](Records& records) { return records.PutPresences(*changed); });
  if (!outcome) {
    for (const auto& [name, presence] : *changed) changed_.insert(name);
  }
  if (outcome && shared_) outcome = co_await CatchUp(vault_);
  NoteOutcome(outcome);
  flushing_ = false;
  urgent_ = (urgent_ || changed->size() == kMostInFlush) && !changed_.empty();
  if (!outcome) {
    urgent_ = true;
    flush_.After(kBeatPeriod);
  } else if (shared_ || !changed_.empty()) {
    flush_.After(urgent_ ? kUrgentFlush : kFlushPeriod);
  }
}

// Each goes by its own clock, and judges only while it can itself reach the database.
net::Flow Mirror::Beat() {
  const auto beats = co_await vault_.Run(
      [replica = roster_.Replica()](Records& records) { return records.Beat(replica); });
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
      vault_.Fetch([replica](Records& records) { return records.ForgetReplica(replica); },
                   [](const Result<>&) {});
    }
  }
  pulses_ = std::move(pulses);
  Liveness& liveness = roster_.TheLiveness();
  for (const std::string& replica : std::exchange(liveness.alive, {})) {
    if (!pulses_.contains(replica)) liveness.ended[replica] = std::chrono::system_clock::now();
  }
  for (const auto& [replica, pulse] : pulses_) liveness.alive.insert(replica);
}

void Mirror::NoteOutcome(const Result<>& outcome) {
  const std::string trouble = outcome ? "" : OneLine(outcome.error());
  if (std::exchange(trouble_, trouble) == trouble) return;
  outcome ? LogInfo("the database answers again") : Log(LogLevel::kWarning, trouble);
}

}  // namespace gpuward::server
