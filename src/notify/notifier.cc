#include "notify/notifier.h"

#include "base/log.h"
#include "notify/message_body.h"
#include "notify/message_text.h"

namespace gpuward::notify {
namespace {

using namespace std::chrono_literals;

// How often a shared database is read, and how soon a database that has failed is tried again.
constexpr auto kPollPeriod = 1s;

WallTime WallNow() { return std::chrono::system_clock::now(); }

// `SinceBoot` would count a suspension, which the event loop's timers do not.
std::chrono::nanoseconds Now() { return std::chrono::steady_clock::now().time_since_epoch(); }

struct Message {
  wire::DeliveryRequest request;  // Its body is empty if there is nothing to send.
  std::int64_t through_id = 0;
  std::size_t nodes = 0;  // How many nodes have news in the message.
};

Result<Message> PrepareMessage(NotificationStore& store, const std::string& name,
                               std::int64_t max_incidents, bool repeats_faults) {
  auto [target, address] = TRY(store.FindTarget(name));
  std::vector<Incident> incidents = TRY(store.Pending(name, max_incidents));
  std::set<std::string> nodes;
  for (const Incident& incident : incidents) nodes.insert(incident.node);
  Message message{{std::move(address)}, incidents.empty() ? 0 : incidents.back().id, nodes.size()};
  if (repeats_faults) {
    std::vector<Incident> faults = TRY(store.OpenFaults(target));
    std::ranges::move(faults, std::back_inserter(incidents));
  }
  // An empty list of alerts shows whether an Alertmanager that was failing works again.
  if (!incidents.empty() || (repeats_faults && target.failures > 0))
    message.request.body = MessageBody(target.format, incidents, WallNow());
  return message;
}

}  // namespace

/// What one visit to the database writes, and what it reads.
struct Notifier::Exchange {
  Result<> Write(NotificationStore& store) {
    if (states.empty() && announcements.empty()) return {};
    return store.Sql().Transact(true, [&]() -> Result<> {
      if (!states.empty()) TRY(store.Record(term, states, std::move(incidents)));
      for (const Incident& announcement : announcements) TRY(store.Announce(announcement));
      return {};
    });
  }

  Result<> Read(NotificationStore& store) {
    const std::int64_t known_term = std::exchange(term, 0);
    targets = TRY(store.Targets());
    if (targets.empty()) return {};
    Sender sender = TRY(store.CurrentSender());
    if (sender.id != id && !(is_running && TRY(is_running(store.Sql(), sender.id)))) {
      TRY(store.Sql().Transact(true, [&] { return store.ReplaceSender(sender.term, id); }));
      sender = TRY(store.CurrentSender());
    }
    if (sender.id != id) return {};
    term = sender.term;
    if (term != known_term) notified = TRY(store.Notified());
    return {};
  }

  std::string id;
  decltype(Setup::is_running) is_running;
  std::int64_t term = 0;  // `Read` updates it.
  std::vector<Incident> announcements = {};
  std::set<std::string> delivered = {};
  NotifiedStates states = {};
  std::vector<Incident> incidents = {};

  std::vector<TargetQueue> targets = {};
  std::optional<NotifiedStates> notified = {};  // It is read when this process becomes the sender.
};

Notifier::Notifier(net::EventLoop& loop, Setup setup)
    : setup_(std::move(setup)), processes_(loop), timer_(loop, [this] { Run(); }) {
  RunSoon();
}

void Notifier::Observe(const std::string& key, NodeObservation node) {
  NodeObservation& latest = nodes_[key];
  if (term_ != 0) {
    node.earlier = changed_nodes_.insert(key).second ? latest.summary : latest.earlier;
    RunSoon();
  }
  latest = std::move(node);
}

void Notifier::Announce(const std::string& key, std::string message, std::string action) {
  if (std::exchange(last_announced_key_, key) == key) return;
  const WallTime now = WallNow();
  announcements_.push_back({.kind = NotificationKind::kRepair,
                            .subject = key,
                            .code = std::string(kAnnouncementCode),
                            .message = std::move(message),
                            .action = std::move(action),
                            .since = now,
                            .time = now});
  ReloadTargets();
}

void Notifier::ReloadTargets() {
  must_read_store_ = true;
  RunSoon();
}

net::AwaitCallback<Result<>> Notifier::SendTest(const NotificationTarget& target,
                                                TargetAddress address) {
  return processes_.Deliver(
      {std::move(address), TestMessageBody(target.format, target.name, WallNow()), setup_.sysroot});
}

std::vector<NotificationTarget> Notifier::Targets() const {
  std::vector<NotificationTarget> targets;
  targets.reserve(targets_.size());
  for (const auto& [name, target] : targets_) targets.push_back(target.queue.target);
  return targets;
}

void Notifier::RunSoon() {
  if (!std::exchange(must_run_again_, true) && !running_) timer_.After(0s);
}

net::Coroutine Notifier::Run() {
  running_ = true;
  must_run_again_ = false;
  const auto polls = [this] { return setup_.is_running || !CanStore(); };
  const auto exchange = std::make_shared<Exchange>(
      Exchange{setup_.id, setup_.is_running, term_, announcements_, delivered_});
  if (term_ != 0) DeriveNews(*exchange);
  if (std::exchange(must_read_store_, false) || !exchange->states.empty() ||
      (polls() && Now() >= store_read_at_ + kPollPeriod)) {
    const Result<> outcome =
        co_await setup_.in_store([exchange](NotificationStore& store) -> Result<> {
          TRY(exchange->Write(store));
          return exchange->Read(store);
        });
    store_read_at_ = Now();
    Apply(*exchange, outcome);
    UpdateWarnings();
  }
  std::optional<Time> next = term_ == 0 ? std::nullopt : StartDueDeliveries();
  if (polls()) next = std::min(next.value_or(Time::max()), store_read_at_ + kPollPeriod);
  if (must_run_again_) next = Now();
  running_ = false;
  if (next) timer_.After(*next - Now());
}

void Notifier::DeriveNews(Exchange& exchange) {
  const WallTime now = WallNow();
  for (const std::string& key : std::exchange(changed_nodes_, {})) {
    NodeObservation& node = nodes_.at(key);
    NotifiedState& state = notified_[key];
    const NotifiedState before = state;
    std::ranges::move(DeriveIncidents(node, state, now), std::back_inserter(exchange.incidents));
    if (state != before) exchange.states[key] = state;
    node.earlier.reset();
  }
}

// After a failure it is unknown what has been stored, so the states are read again.
void Notifier::Apply(Exchange& exchange, const Result<>& outcome) {
  if (!outcome) store_error_ = MessageWithHint(outcome.error());
  // Reading the states again does not show that they can be written.
  if (outcome && !exchange.notified) store_error_.clear();
  term_ = outcome ? exchange.term : 0;
  if (term_ == 0) notified_.clear();
  if (!outcome) return;
  announcements_.erase(announcements_.begin(),
                       announcements_.begin() + std::ssize(exchange.announcements));
  for (const std::string& name : exchange.delivered) {
    delivering_.erase(name);
    delivered_.erase(name);
  }
  if (exchange.notified) {
    notified_ = *std::move(exchange.notified);
    for (const auto& [key, node] : nodes_) changed_nodes_.insert(key);
    must_run_again_ = true;
  }
  std::map<std::string, Target> before = std::exchange(targets_, {});
  for (TargetQueue& queue : exchange.targets) {
    Target& target = targets_[queue.target.name];
    if (const auto same = before.find(queue.target.name);
        same != before.end() && same->second.queue.target.created == queue.target.created)
      target = std::move(same->second);
    if (queue.newest_id > target.queue.newest_id) target.schedule.OnQueued(Now());
    target.queue = std::move(queue);
  }
}

std::optional<Notifier::Time> Notifier::StartDueDeliveries() {
  const Time now = Now();
  std::optional<Time> next;
  for (const auto& [name, target] : targets_) {
    const NotificationTarget& settings = target.queue.target;
    const bool repeats = settings.format == NotificationFormat::kAlertmanager;
    if (delivering_.contains(name) || (settings.pending == 0 && !repeats)) continue;
    Time due = target.schedule.DueAt(now);
    if (settings.pending == 0) due = std::max(due, target.repeat_at);
    if (due <= now) {
      Deliver(name);
    } else {
      next = std::min(next.value_or(due), due);
    }
  }
  return next;
}

net::Coroutine Notifier::Deliver(std::string name) {
  const std::string target_name = std::move(name);
  delivering_.insert(target_name);
  const Target& before = targets_.at(target_name);
  const bool had_failed = before.queue.target.failures > 0;
  const bool repeats =
      before.queue.target.format == NotificationFormat::kAlertmanager && Now() >= before.repeat_at;
  const auto message = std::make_shared<Message>();
  Result<> outcome = co_await setup_.in_store(
      [message, target_name, repeats, term = term_,
       limit = setup_.max_incidents_in_message](NotificationStore& store) -> Result<> {
        if (TRY(store.CurrentSender()).term == term)
          *message = TRY(PrepareMessage(store, target_name, limit, repeats));
        return {};
      });
  if (outcome && !message->request.body.empty()) {
    message->request.sysroot = setup_.sysroot;
    const Result<> sent = co_await processes_.Deliver(message->request);
    if (!sent && !had_failed)
      LogWarning("cannot notify {}, and will try again: {}", target_name, sent.error().message);
    if (sent && had_failed) LogInfo("notifications reach {} again", target_name);
    outcome = co_await setup_.in_store([message, target_name, sent](NotificationStore& store) {
      return store.Sql().Transact(true, [&] {
        return store.RecordDelivery(target_name, message->through_id, sent, WallNow());
      });
    });
    if (!sent) outcome = sent;
  }
  if (const auto found = targets_.find(target_name); found != targets_.end()) {
    Target& target = found->second;
    outcome ? target.schedule.OnDelivered(Now(), message->nodes) : target.schedule.OnFailed(Now());
    if (outcome && repeats) target.repeat_at = Now() + kAlertRepeatPeriod;
  }
  delivered_.insert(target_name);
  ReloadTargets();
}

void Notifier::UpdateWarnings() {
  std::vector<std::string> warnings;
  if (!CanStore() && (!targets_.empty() || !setup_.is_running))
    warnings.push_back(fmt::format("{}: {}", kNotNotifyingPrefix, store_error_));
  for (const NotificationTarget& target : Targets()) {
    if (target.IsFailing())
      warnings.push_back(
          fmt::format("{} to {}: {}", kNotNotifyingPrefix, target.name, target.last_error));
  }
  if (std::exchange(warnings_, warnings) != warnings) setup_.on_warnings_changed();
}

}  // namespace gpuward::notify
