// Which link counts as a node's. A certificate alone does not settle that, since a copy of the
// node's disk has the same one.

#include <algorithm>

#include "base/log.h"
#include "server/nodes/host_check.h"
#include "server/nodes/session.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

// The time that each node adds to the fleet's return after a break: twice that of a handshake.
constexpr auto kSpreadForEach = 5ms;
// A node that has rebooted or moved waits this long for its own dead link to be given up.
constexpr auto kTimeToShowLife = 5s;
constexpr std::size_t kMaxCandidates = 16;  // For one node.

constexpr const char* kNotEnrolled =
    "this node is revoked, removed or replaced; run `gpuward join` again";

Result<> CheckIntroduction(const HostIdentity& host) {
  std::size_t longest =
      std::max({host.name.size(), host.product_uuid.size(), host.agent_run.size()});
  for (const std::string& uuid : host.gpus) longest = std::max(longest, uuid.size());
  if (host.gpus.size() > NodeConnections::kMaxGpus)
    return Fail(fmt::format("it reported over {} GPUs", NodeConnections::kMaxGpus));
  if (longest > NodeConnections::kLongestText)
    return Fail(fmt::format("it reported a text of over {} bytes", NodeConnections::kLongestText));
  return {};
}

}  // namespace

net::Coroutine NodeConnections::Admit(net::TlsSocket socket) {
  const std::optional<net::PeerIdentity> peer = socket.Peer();
  const auto allowed = [&] {
    return peer && registry_.All().contains(peer->name) &&
           registry_.All().at(peer->name)->spec.key == peer->public_der;
  };
  // It may have joined through another replica a moment ago.
  if (peer && !allowed() && !co_await registry_sync_.CatchUp(database_worker_)) co_return;
  const std::string address = net::PeerAddress(socket.Descriptor());
  auto stream = net::TlsStream(loop_, std::move(socket));
  if (!allowed()) {
    net::FramedConnection(
        std::move(stream), 0, [](std::string_view) {}, [](const std::string&) {})
        .Send(wire::ToBytes(wire::FromServer{.farewell = kNotEnrolled}));
    co_return;
  }
  const std::string& name = peer->name;
  if (candidates_.count(name) == kMaxCandidates)
    Close(*candidates_.lower_bound(name)->second, "too many hosts are connecting as this node",
          true);
  Session& session =
      *candidates_.emplace(name, std::make_shared<Session>(name, *peer, address))->second;
  session.heard_at = SinceBoot();
  session.link = std::make_unique<net::FramedConnection>(
      std::move(stream), wire::kLargestLinkMessage,
      [this, &session](std::string_view bytes) { Receive(session, bytes); },
      [this, &session](const std::string& why) { Close(session, why, false); });
  SendWelcome(session);
}

void NodeConnections::SendWelcome(const Session& session) const {
  wire::Welcome welcome{.interval = settings_.interval,
                        .spread = kSpreadForEach * std::ssize(registry_.All()),
                        .wants_introduction = !session.admitted};
  for (const GpuSummary& gpu : registry_.All().at(session.name)->status.summary.gpus) {
    if (std::ranges::count(session.foreign_gpus, gpu.identity.uuid) == 0)
      welcome.expected.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
  }
  session.Send({.welcome = std::move(welcome)});
}

Result<> NodeConnections::TakeFromCandidate(Session& session, const wire::FromNode& message) {
  if (message.report) session.early_report.emplace(*message.report, message.clock);
  if (session.host || (!message.introduction && !message.report)) return {};
  HostIdentity host = message.introduction ? *message.introduction
                                           : HostIdentity{.gpus = PresentUuids(*message.report)};
  TRY(CheckIntroduction(host));
  host.address = session.address;
  session.host = std::move(host);
  TRY(CheckCandidate(session));
  if (HolderOf(session.name)) {
    Challenge(FindCandidate(session)->second);
    return {};
  }
  session.early_report.reset();  // The caller takes it.
  return Promote(session);
}

Result<> NodeConnections::CheckCandidate(const Session& candidate) {
  const NodeEntry& entry = *registry_.All().at(candidate.name);
  if (entry.spec.key != candidate.peer.public_der) return Fail(kNotEnrolled);
  if (IsAnotherHost(entry.spec, entry.status, *candidate.host, std::chrono::system_clock::now()))
    return RefuseHost(candidate, entry.status.host);
  return {};
}

// An agent has one link at a time, so if the holder still answers there are two hosts.
net::Coroutine NodeConnections::Challenge(std::weak_ptr<Session> waiting) {
  const std::weak_ptr<Session> weak = std::move(waiting);
  const std::string name = weak.lock()->name;
  const std::string key = weak.lock()->peer.public_der;
  std::optional<HostIdentity> holder;
  bool answers = false;
  // Another candidate may get in while this one waits.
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
      if (!HasBetterClaim(entry.spec, entry.status, *candidate->host, *holder))
        return RefuseHost(*candidate, *holder);
      candidate->foreign_gpus = holder->gpus;
      RecordRefusal(name, key, *holder);
    }
    return Promote(*candidate);
  };
  if (const Result<> decided = decide(); !decided) Close(*candidate, decided.error().message, true);
}

std::optional<HostIdentity> NodeConnections::HolderOf(const std::string& name) const {
  if (Holds(name)) return sessions_.at(name)->host;
  const NodeEntry& entry = *registry_.All().at(name);
  const NodeStatus& status = entry.status;
  const bool elsewhere = status.connected && status.replica != registry_.Replica() &&
                         registry_.TheLiveness().alive.contains(status.replica);
  if (!elsewhere) return std::nullopt;
  HostIdentity host = status.host;
  host.address = status.address;  // A replica of an earlier release stores no more than this.
  return host;
}

net::AwaitCallback<bool> NodeConnections::HolderAnswers(const std::string& name) {
  return net::AwaitCallback<bool>([this, name](std::function<void(bool)> done) {
    // The outcome always comes from this timer, so that it never interrupts another session's work.
    const auto answered = std::make_shared<bool>(false);
    const std::int64_t ticket = ++last_ticket_;
    auto& timer = challenges_[ticket] =
        std::make_unique<net::Timer>(loop_, [this, ticket, answered, done = std::move(done)] {
          const auto finished = challenges_.extract(ticket);
          done(*answered);
        });
    timer->After(kTimeToShowLife);
    const auto on_result = [this, ticket, answered](const wire::NodeQueryResult& result) {
      *answered = result.status == 200;
      if (challenges_.contains(ticket)) challenges_.at(ticket)->After(0s);
    };
    const wire::NodeQuery query{.route = "/healthz"};
    Holds(name) ? Ask(name, query, on_result)
                : ask_elsewhere_(*registry_.All().at(name), query, on_result);
  });
}

Result<> NodeConnections::Promote(Session& candidate) {
  if (Holds(candidate.name)) Close(*sessions_.at(candidate.name), "it has connected anew", true);
  sessions_[candidate.name] = std::move(candidates_.extract(FindCandidate(candidate)).mapped());
  candidate.admitted = true;
  // An agent that gave no introduction has taken the first welcome as final.
  if (!candidate.host->agent_run.empty()) SendWelcome(candidate);
  auto early = std::exchange(candidate.early_report, std::nullopt);
  if (!early) return {};
  return TakeReport(candidate, std::move(early->first),
                    candidate.ItsClock(SinceBoot()) - early->second);
}

Failure NodeConnections::RefuseHost(const Session& candidate, const HostIdentity& owner) {
  RecordRefusal(candidate.name, candidate.peer.public_der, *candidate.host);
  return Fail(fmt::format(
      "this host has the enrolment of {}, which is {}; run `gpuward join` here to get its own",
      candidate.name, DisplayName(owner)));
}

net::Coroutine NodeConnections::RecordRefusal(std::string name, std::string key,
                                              HostIdentity host) {
  const WallTime now = std::chrono::system_clock::now();
  if (!WithRefusal(registry_.All().at(name)->spec.refused_hosts, host, now)) co_return;
  const std::string what =
      fmt::format("{}, which has the enrolment of {}", DisplayName(host), name);
  LogWarning("refused {}", what);
  Result<> stored =
      co_await database_worker_.Run([name = std::move(name), key = std::move(key),
                                     host = std::move(host), now](FleetStore& records) {
        return records.ChangeNodes([&]() -> Result<> {
          NodeSpec spec = TRY(records.GetNode(name)).spec;
          auto refused = WithRefusal(spec.refused_hosts, host, now);
          if (!refused || spec.key != key) return {};
          spec.refused_hosts = *std::move(refused);
          return records.PutTerms(name, spec);
        });
      });
  if (stored) stored = co_await registry_sync_.CatchUp(database_worker_);
  if (!stored) LogWarning("`gpuward nodes` cannot show {}: {}", what, OneLine(stored.error()));
}

NodeConnections::Candidates::iterator NodeConnections::FindCandidate(const Session& candidate) {
  auto place = candidates_.lower_bound(candidate.name);
  while (place->second.get() != &candidate) ++place;
  return place;
}

}  // namespace gpuward::server
