// Which link counts as a node's. A certificate alone does not settle that, since a copy of the
// node's disk has the same one.

#include <algorithm>

#include "base/log.h"
#include "server/host_check.h"
#include "server/hub_session.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

// The time that each node adds to the fleet's return after a break: twice that of a handshake.
constexpr auto kSpreadForEach = 5ms;
// A node that has rebooted or moved waits this long for its own dead link to be given up.
constexpr auto kTimeToShowLife = 5s;
constexpr std::size_t kMostCandidates = 16;  // For one node.

constexpr const char* kNotEnrolled =
    "this node is revoked, removed or replaced; run `gpuward join` again";

Result<> CheckIntroduction(const HostIdentity& host) {
  std::size_t longest =
      std::max({host.name.size(), host.product_uuid.size(), host.agent_run.size()});
  for (const std::string& uuid : host.gpus) longest = std::max(longest, uuid.size());
  if (host.gpus.size() > Hub::kMostGpus)
    return Fail(fmt::format("it reported over {} GPUs", Hub::kMostGpus));
  if (longest > Hub::kLongestText)
    return Fail(fmt::format("it reported a text of over {} bytes", Hub::kLongestText));
  return {};
}

}  // namespace

net::Flow Hub::Admit(net::TlsSocket socket) {
  const std::optional<net::PeerIdentity> peer = socket.Peer();
  const auto allowed = [&] {
    return peer && roster_.All().contains(peer->name) &&
           roster_.All().at(peer->name)->terms.key == peer->public_der;
  };
  // It may have joined through another replica a moment ago.
  if (peer && !allowed() && !co_await mirror_.CatchUp(vault_)) co_return;
  const std::string address = net::PeerAddress(socket.Descriptor());
  auto stream = net::TlsStream(loop_, std::move(socket));
  if (!allowed()) {
    net::Link(
        std::move(stream), 0, [](std::string_view) {}, [](const std::string&) {})
        .Send(snapshot::ToBytes(snapshot::FromServer{.farewell = kNotEnrolled}));
    co_return;
  }
  const std::string& name = peer->name;
  if (candidates_.count(name) == kMostCandidates)
    Close(*candidates_.lower_bound(name)->second, "too many hosts are connecting as this node",
          true);
  Session& session =
      *candidates_.emplace(name, std::make_shared<Session>(name, *peer, address))->second;
  session.heard_at = SinceBoot();
  session.link = std::make_unique<net::Link>(
      std::move(stream), snapshot::kLargestLinkMessage,
      [this, &session](std::string_view bytes) { Receive(session, bytes); },
      [this, &session](const std::string& why) { Close(session, why, false); });
  SendWelcome(session);
}

void Hub::SendWelcome(const Session& session) const {
  snapshot::Welcome welcome{.interval = settings_.interval,
                            .spread = kSpreadForEach * std::ssize(roster_.All()),
                            .wants_introduction = !session.admitted};
  for (const GpuBrief& gpu : roster_.All().at(session.name)->presence.brief.gpus) {
    if (std::ranges::count(session.foreign_gpus, gpu.identity.uuid) == 0)
      welcome.expected.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
  }
  session.Send({.welcome = std::move(welcome)});
}

Result<> Hub::TakeFromCandidate(Session& session, const snapshot::FromNode& message) {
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

Result<> Hub::CheckCandidate(const Session& candidate) {
  const Member& member = *roster_.All().at(candidate.name);
  if (member.terms.key != candidate.peer.public_der) return Fail(kNotEnrolled);
  if (IsAnotherHost(member.terms, member.presence, *candidate.host,
                    std::chrono::system_clock::now()))
    return RefuseHost(candidate, member.presence.host);
  return {};
}

// An agent has one link at a time, so if the holder still answers there are two hosts.
net::Flow Hub::Challenge(std::weak_ptr<Session> waiting) {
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
      const Member& member = *roster_.All().at(name);
      if (!HasBetterClaim(member.terms, member.presence, *candidate->host, *holder))
        return RefuseHost(*candidate, *holder);
      candidate->foreign_gpus = holder->gpus;
      RecordRefusal(name, key, *holder);
    }
    return Promote(*candidate);
  };
  if (const Result<> decided = decide(); !decided) Close(*candidate, decided.error().message, true);
}

std::optional<HostIdentity> Hub::HolderOf(const std::string& name) const {
  if (Holds(name)) return sessions_.at(name)->host;
  const Member& member = *roster_.All().at(name);
  const Presence& presence = member.presence;
  const bool elsewhere = presence.connected && presence.replica != roster_.Replica() &&
                         roster_.TheLiveness().alive.contains(presence.replica);
  if (!elsewhere) return std::nullopt;
  HostIdentity host = presence.host;
  host.address = presence.address;  // A replica of an earlier release stores no more than this.
  return host;
}

net::Later<bool> Hub::HolderAnswers(const std::string& name) {
  return net::Later<bool>([this, name](std::function<void(bool)> done) {
    // The outcome always comes from this timer, so that it never interrupts another session's work.
    const auto answered = std::make_shared<bool>(false);
    const std::int64_t ticket = ++last_ticket_;
    auto& timer = challenges_[ticket] =
        std::make_unique<net::Timer>(loop_, [this, ticket, answered, done = std::move(done)] {
          const auto finished = challenges_.extract(ticket);
          done(*answered);
        });
    timer->After(kTimeToShowLife);
    const auto on_result = [this, ticket, answered](const snapshot::QueryResult& result) {
      *answered = result.status == 200;
      if (challenges_.contains(ticket)) challenges_.at(ticket)->After(0s);
    };
    const snapshot::Query query{.route = "/healthz"};
    Holds(name) ? Ask(name, query, on_result)
                : ask_elsewhere_(*roster_.All().at(name), query, on_result);
  });
}

Result<> Hub::Promote(Session& candidate) {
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

Failure Hub::RefuseHost(const Session& candidate, const HostIdentity& owner) {
  RecordRefusal(candidate.name, candidate.peer.public_der, *candidate.host);
  return Fail(fmt::format(
      "this host has the enrolment of {}, which is {}; run `gpuward join` here to get its own",
      candidate.name, Designation(owner)));
}

net::Flow Hub::RecordRefusal(std::string name, std::string key, HostIdentity host) {
  const WallTime now = std::chrono::system_clock::now();
  if (!WithRefusal(roster_.All().at(name)->terms.refused_hosts, host, now)) co_return;
  const std::string what =
      fmt::format("{}, which has the enrolment of {}", Designation(host), name);
  LogWarning("refused {}", what);
  Result<> stored = co_await vault_.Run([name = std::move(name), key = std::move(key),
                                         host = std::move(host), now](Records& records) {
    return records.ChangeNodes([&]() -> Result<> {
      Terms terms = TRY(records.GetNode(name)).terms;
      auto refused = WithRefusal(terms.refused_hosts, host, now);
      if (!refused || terms.key != key) return {};
      terms.refused_hosts = *std::move(refused);
      return records.PutTerms(name, terms);
    });
  });
  if (stored) stored = co_await mirror_.CatchUp(vault_);
  if (!stored) LogWarning("`gpuward nodes` cannot show {}: {}", what, OneLine(stored.error()));
}

Hub::Candidates::iterator Hub::FindCandidate(const Session& candidate) {
  auto place = candidates_.lower_bound(candidate.name);
  while (place->second.get() != &candidate) ++place;
  return place;
}

}  // namespace gpuward::server
