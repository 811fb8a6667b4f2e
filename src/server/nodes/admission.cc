// Decides which connection counts as a node's own. The certificate alone cannot decide that,
// because a copy of the node's disk has the same certificate.

#include <algorithm>

#include "base/log.h"
#include "server/nodes/host_check.h"
#include "server/nodes/session.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

// Each node widens the fleet's window for reconnecting by twice the time of a TLS handshake.
constexpr auto kReconnectWindowPerNode = 5ms;
// A node that has rebooted or moved waits this long for its own dead connection to be replaced.
constexpr auto kChallengeTimeout = 5s;
constexpr std::size_t kMaxCandidatesPerNode = 16;

constexpr const char* kNotEnrolled =
    "this node is revoked, removed or replaced; run `gpuward join` again";

std::size_t LongestString(const HostIdentity& host) {
  std::size_t longest =
      std::max({host.name.size(), host.product_uuid.size(), host.agent_run.size()});
  for (const std::string& uuid : host.gpus) longest = std::max(longest, uuid.size());
  return longest;
}

}  // namespace

net::Coroutine NodeConnections::Accept(std::optional<net::PeerIdentity> peer, std::string address,
                                       std::unique_ptr<net::Stream> stream) {
  const auto enrolled = [&] {
    return peer && registry_.All().contains(peer->name) &&
           registry_.All().at(peer->name)->spec.key == peer->public_der;
  };
  // The node may have joined through another replica a moment ago.
  if (peer && !enrolled() && !co_await environment_.RefreshRegistry()) co_return;
  if (!enrolled()) {
    net::FramedConnection(
        std::move(stream), 0, [](std::string_view) {}, [](const std::string&) {})
        .Send(wire::ToBytes(wire::FromServer{.disconnect_reason = kNotEnrolled}));
    co_return;
  }
  const std::string name = peer->name;
  if (candidates_.count(name) == kMaxCandidatesPerNode)
    Close(*candidates_.lower_bound(name)->second, "too many hosts are connecting as this node",
          Notify::kYes);
  Session& session =
      *candidates_
           .emplace(name, std::make_shared<Session>(name, *std::move(peer), std::move(address)))
           ->second;
  session.heard_at = environment_.Now();
  session.connection = std::make_unique<net::FramedConnection>(
      std::move(stream), wire::kMaxFleetMessageBytes,
      [this, &session](std::string_view bytes) { Receive(session, bytes); },
      [this, &session](const std::string& why) { Close(session, why, Notify::kNo); });
  SendWelcome(session);
}

void NodeConnections::SendWelcome(Session& session) const {
  wire::ServerWelcome welcome{
      .report_interval = settings_.report_interval,
      .reconnect_window = kReconnectWindowPerNode * std::ssize(registry_.All()),
      .wants_introduction = !session.admitted,
      .keeps_records = true};
  for (const GpuSummary& gpu : registry_.All().at(session.name)->status.summary.gpus) {
    if (std::ranges::count(session.foreign_gpus, gpu.identity.uuid) == 0)
      welcome.expected_gpus.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
  }
  session.told_drain_reason = registry_.All().at(session.name)->spec.drain_reason;
  session.Send({.welcome = std::move(welcome),
                .drained = session.told_drain_reason.has_value(),
                .drain_reason = session.told_drain_reason.value_or("")});
}

Result<> NodeConnections::HandleCandidateMessage(Session& session, const wire::FromNode& message) {
  if (message.report) session.early_report.emplace(*message.report, message.sent_at);
  if (session.host || (!message.introduction && !message.report)) return {};
  HostIdentity host = message.introduction ? *message.introduction
                                           : HostIdentity{.gpus = PresentUuids(*message.report)};
  TRY(CheckSizes(host.gpus.size(), LongestString(host)));
  host.address = session.address;
  session.host = std::move(host);
  TRY(CheckCandidate(session));
  if (HolderOf(session.name)) {
    ChallengeHolder(FindCandidate(session)->second);
    return {};
  }
  session.early_report.reset();  // The caller handles this message's report.
  return Admit(session);
}

Result<> NodeConnections::CheckCandidate(const Session& candidate) {
  const NodeEntry& entry = *registry_.All().at(candidate.name);
  if (entry.spec.key != candidate.peer.public_der) return Fail(kNotEnrolled);
  if (IsAnotherHost(entry.spec, entry.status, *candidate.host, environment_.WallNow()))
    return RefuseHost(candidate, entry.status.host);
  return {};
}

// An agent has one connection at a time. So if the holder still answers, there are two hosts.
net::Coroutine NodeConnections::ChallengeHolder(std::weak_ptr<Session> waiting) {
  const std::weak_ptr<Session> weak = std::move(waiting);
  const std::string name = weak.lock()->name;
  const std::string key = weak.lock()->peer.public_der;
  std::optional<HostIdentity> holder;
  bool answers = false;
  // Another candidate may become the holder during the wait, and is then challenged in turn.
  while (!answers && HolderOf(name) && HolderOf(name) != holder) {
    holder = HolderOf(name);
    answers = co_await HolderAnswers(name);
    if (weak.expired()) co_return;
  }
  const std::shared_ptr<Session> candidate = weak.lock();
  const auto decide = [&]() -> Result<> {
    TRY(CheckCandidate(*candidate));
    if (answers) {
      const NodeEntry& entry = *registry_.All().at(name);
      if (!ShouldReplaceHolder(entry.spec, entry.status, *candidate->host, *holder))
        return RefuseHost(*candidate, *holder);
      candidate->foreign_gpus = holder->gpus;
      RecordRefusal(name, key, *holder);
    }
    return Admit(*candidate);
  };
  if (const Result<> decided = decide(); !decided)
    Close(*candidate, decided.error().message, Notify::kYes);
}

std::optional<HostIdentity> NodeConnections::HolderOf(const std::string& name) const {
  if (IsAdmitted(name)) return sessions_.at(name)->host;
  const NodeStatus& status = registry_.All().at(name)->status;
  const bool elsewhere = status.connected && status.replica != registry_.ReplicaId() &&
                         registry_.Replicas().alive.contains(status.replica);
  return elsewhere ? std::optional(status.host) : std::nullopt;
}

net::AwaitCallback<bool> NodeConnections::HolderAnswers(const std::string& name) {
  return net::AwaitCallback<bool>([this, name](std::function<void(bool)> done) {
    // The caller always resumes from a timer, and so never in the middle of the holder's message.
    const std::int64_t id = ++last_request_id_;
    const auto finish_after = [this, id, done = std::move(done)](auto delay, bool answered) {
      challenge_timers_[id] = environment_.After(delay, [this, id, done, answered] {
        challenge_timers_.erase(id);
        done(answered);
      });
    };
    finish_after(kChallengeTimeout, false);
    const auto on_result = [this, id, finish_after](const wire::NodeQueryResult& result) {
      if (challenge_timers_.contains(id)) finish_after(0s, result.status == 200);
    };
    const wire::NodeQuery query{.route = std::string(kLivenessRoute)};
    IsAdmitted(name) ? Ask(name, query, on_result)
                     : environment_.AskOtherReplica(*registry_.All().at(name), query, on_result);
  });
}

Result<> NodeConnections::Admit(Session& candidate) {
  if (IsAdmitted(candidate.name))
    Close(*sessions_.at(candidate.name), "the node has opened a newer connection", Notify::kYes);
  sessions_[candidate.name] = std::move(candidates_.extract(FindCandidate(candidate)).mapped());
  candidate.admitted = true;
  // An agent that sent no introduction does not wait for a second welcome.
  if (!candidate.host->agent_run.empty()) SendWelcome(candidate);
  auto early = std::exchange(candidate.early_report, std::nullopt);
  if (!early) return {};
  return HandleReport(candidate, std::move(early->first),
                      candidate.NodeClockAt(environment_.Now()) - early->second);
}

Failure NodeConnections::RefuseHost(const Session& candidate, const HostIdentity& owner) {
  RecordRefusal(candidate.name, candidate.peer.public_der, *candidate.host);
  return Fail(fmt::format(
      "this host has the enrolment of {}, which is {}; run `gpuward join` here to get its own",
      candidate.name, DisplayName(owner)));
}

net::Coroutine NodeConnections::RecordRefusal(std::string name, std::string key,
                                              HostIdentity host) {
  const WallTime now = environment_.WallNow();
  if (!WithRefusal(registry_.All().at(name)->spec.refused_hosts, host, now)) co_return;
  const std::string what =
      fmt::format("{}, which has the enrolment of {}", DisplayName(host), name);
  LogWarning("refused {}", what);
  Result<> stored = co_await environment_.EditSpec(
      std::move(name), [key = std::move(key), host = std::move(host), now](NodeSpec& spec) {
        auto refused = WithRefusal(spec.refused_hosts, host, now);
        if (!refused || spec.key != key) return false;
        spec.refused_hosts = *std::move(refused);
        return true;
      });
  if (stored) stored = co_await environment_.RefreshRegistry();
  if (!stored)
    LogWarning("`gpuward nodes` cannot show {}: {}", what, MessageWithHint(stored.error()));
}

NodeConnections::Candidates::iterator NodeConnections::FindCandidate(const Session& candidate) {
  auto position = candidates_.lower_bound(candidate.name);
  while (position->second.get() != &candidate) ++position;
  return position;
}

}  // namespace gpuward::server
