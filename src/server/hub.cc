#include "server/hub.h"

#include <algorithm>
#include <ranges>

#include "api/shapes.h"
#include "base/allowance.h"
#include "base/log.h"
#include "net/link.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using snapshot::FromServer;
using snapshot::QueryResult;
using std::chrono::nanoseconds;

constexpr auto kSweepPeriod = 1s;
constexpr auto kInquiryPeriod = 2s;
// The time that each node adds to the fleet's return after a break: twice that of a handshake.
constexpr auto kSpreadForEach = 5ms;
constexpr std::size_t kLongestText = 256;
constexpr std::size_t kLargestReceipts = std::size_t{256} << 10;
constexpr std::size_t kMostReceiptsInMessage = 16;
constexpr std::size_t kMostInquiriesAtOnce = 16;
constexpr double kBytesThatCountAsMessage = 16384;
constexpr std::size_t kMostReceiptsBeingStored = 32;

Result<> CheckReport(const Brief& report) {
  if (report.gpus.size() > Hub::kMostGpus || report.dismissed.size() > Hub::kMostGpus ||
      report.drivers.size() > kAll<Vendor>.size())
    return Fail(fmt::format("it reported over {} GPUs", Hub::kMostGpus));
  std::size_t longest = std::max(report.version.size(), report.listen.size());
  for (const DriverStatus& driver : report.drivers)
    longest = std::max(longest, driver.version.size());
  std::vector<std::string_view> uuids;
  for (const GpuBrief& gpu : report.gpus) {
    const Identity& is = gpu.identity;
    longest = std::max({longest, is.uuid.size(), is.name.size(), is.pci_address.size(),
                        is.pci_id.size(), gpu.reason.size(), gpu.values.size()});
    uuids.emplace_back(is.uuid);
  }
  std::ranges::sort(uuids);
  if (longest > kLongestText)
    return Fail(fmt::format("it reported a text of over {} bytes", kLongestText));
  if (std::ranges::adjacent_find(uuids) != uuids.end() || (!uuids.empty() && uuids.front().empty()))
    return Fail("it reported GPUs that cannot be told apart");
  return {};
}

Receipt Unknown(const std::string& name, const Command& command, Denial code,
                std::string_view why) {
  return {name, command, Fate::kUnknown, {code, fmt::format("{} {}", name, why)}};
}

}  // namespace

struct Hub::Session {
  struct Waiter {
    Command command;
    std::function<void(Receipt)> done;
    std::unique_ptr<net::Timer> late;
    nanoseconds ends_at;
    bool taken = false;
  };
  struct Asker {
    std::function<void(QueryResult)> done;
    std::unique_ptr<net::Timer> late;
  };

  void Send(const FromServer& message) const { link->Send(snapshot::ToBytes(message)); }

  /// Never later than the node's clock really shows, as a message's delay only sets it back.
  nanoseconds ItsClock(nanoseconds now) const { return clock + (now - heard_at) * 999 / 1000; }

  std::string name;
  net::PeerIdentity peer;
  std::string address;
  std::unique_ptr<net::Link> link = {};
  std::int64_t number = 0;  // 0 until its first report.
  nanoseconds heard_at{};
  nanoseconds clock{};
  Allowance allowance{400, 100};
  std::size_t owed = 0;  // Messages that have been asked for, and so are no flood.
  bool renewing = false;
  Allowance unasked_receipts{256, 80};
  std::map<std::string, Waiter> commands = {};
  std::map<std::int64_t, Asker> queries = {};
};

Hub::Hub(net::EventLoop& loop, Roster& roster, Mirror& mirror, Vault& vault,
         net::Authority authority, HubSettings settings)
    : loop_(loop),
      roster_(roster),
      mirror_(mirror),
      vault_(vault),
      authority_(std::move(authority)),
      settings_(settings),
      signing_(loop),
      sweep_(loop, [this] { Sweep(); }),
      inquire_(loop, [this] { Inquire(); }) {
  sweep_.After(kSweepPeriod);
  inquire_.After(kInquiryPeriod);
}

Hub::~Hub() = default;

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
        .Send(snapshot::ToBytes(FromServer{
            .farewell = "this node is revoked, removed or replaced; run `gpuward join` again"}));
    co_return;
  }
  const std::string& name = peer->name;
  if (Holds(name)) Close(name, "it has connected anew", true);
  Session& session = *(sessions_[name] = std::make_unique<Session>(name, *peer, address));
  session.heard_at = SinceBoot();
  session.link = std::make_unique<net::Link>(
      std::move(stream), snapshot::kLargestLinkMessage,
      [this, &session](std::string_view bytes) { Receive(session, bytes); },
      [this, name](const std::string& why) { Close(name, why, false); });

  snapshot::Welcome welcome{settings_.interval, kSpreadForEach * std::ssize(roster_.All())};
  for (const GpuBrief& gpu : roster_.All().at(name)->presence.brief.gpus)
    welcome.expected.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
  session.Send({.welcome = std::move(welcome)});
}

void Hub::Review(const std::string& name) {
  if (!Holds(name)) return;
  const Session& session = *sessions_.at(name);
  const Member& member = *roster_.All().at(name);
  if (member.terms.key != session.peer.public_der) {
    Close(name, "this node is revoked, removed or replaced", true);
  } else if (session.number != 0 && member.presence.session > session.number) {
    Close(name, "it has connected anew", true);
  }
}

void Hub::Receive(Session& session, std::string_view bytes) {
  const nanoseconds now = SinceBoot();
  const bool owed = session.owed > 0;
  session.owed -= static_cast<std::size_t>(owed);
  Result<> taken = Fail("it sent too much, too fast");
  if (owed || session.allowance.Take(
                  now, 1 + static_cast<double>(bytes.size()) / kBytesThatCountAsMessage)) {
    auto message = snapshot::FromBytes<snapshot::FromNode>(bytes);
    const bool sound = message && (message->receipts.empty() || bytes.size() <= kLargestReceipts);
    taken = sound ? Take(session, *std::move(message)) : Fail("it sent a malformed message");
  }
  if (!taken) Close(session.name, taken.error().message, true);
}

Result<> Hub::Take(Session& session, snapshot::FromNode message) {
  const nanoseconds now = SinceBoot();
  session.clock = std::max(session.ItsClock(now), message.clock);
  session.heard_at = now;
  if (message.leaving) return Fail("its agent was stopped");
  if (message.report)
    TRY(TakeReport(session, *std::move(message.report), session.clock - message.clock));
  if (const auto waiter = session.commands.find(message.taken); waiter != session.commands.end()) {
    waiter->second.taken = true;
    waiter->second.late->After(waiter->second.ends_at - now);
  }
  if (message.receipts.size() > kMostReceiptsInMessage ||
      !std::ranges::all_of(message.receipts,
                           [](const Receipt& r) { return api::IsCommandId(r.command.id); })) {
    return Fail("it sent malformed receipts");
  }
  if (message.result) {
    if (auto asker = session.queries.extract(message.result->ticket))
      asker.mapped().done(*std::move(message.result));
  } else if (!message.receipts.empty()) {
    // No node may keep the database busy. What is passed over here, a sound one sends again.
    std::erase_if(message.receipts, [&](const Receipt& receipt) {
      return !session.commands.contains(receipt.command.id) &&
             (being_stored_[session.name] >= kMostReceiptsBeingStored ||
              !session.unasked_receipts.Take(now));
    });
    if (!message.receipts.empty()) Store(session.name, std::move(message.receipts));
  } else if (message.taken.empty()) {
    session.Send({});
  }
  return {};
}

Result<> Hub::TakeReport(Session& session, Brief report, nanoseconds age) {
  TRY(CheckReport(report));
  const Presence& before = roster_.All().at(session.name)->presence;
  const WallTime now = std::chrono::system_clock::now();
  const bool first = session.number == 0;
  Brief merged = Merge(before.brief, std::move(report));
  if (merged.gpus.size() > kMostGpus)
    return Fail(fmt::format("it has had over {} GPUs", kMostGpus));
  if (first)
    session.number = std::max<std::int64_t>(before.session + 1, now.time_since_epoch() / 1ms);
  mirror_.Touch(session.name, first || !SameButForReadings(before.brief, merged));
  roster_.SetPresence(session.name,
                      {session.number, roster_.Replica(), true, "", first ? now : before.since,
                       session.address, now - age, std::move(merged)});
  if (session.peer.expires - now < settings_.certificate_life / 2 &&
      !std::exchange(session.renewing, true))
    Renew(session);
  return {};
}

net::Flow Hub::Store(std::string name, std::vector<Receipt> receipts) {
  const std::string node = std::move(name);
  const std::size_t count = receipts.size();
  being_stored_[node] += count;
  const auto stored = co_await vault_.Run([node, receipts = std::move(receipts)](Records& records) {
    return records.Accept(node, receipts);
  });
  being_stored_[node] -= count;
  // If not, the node sends them again, and the outcome stays unknown until then.
  if (!stored || !Holds(node)) co_return;
  FromServer thanks;
  for (const Receipt& receipt : *stored) thanks.stored.push_back(receipt.command.id);
  sessions_.at(node)->Send(thanks);
  for (const Receipt& receipt : *stored) {
    if (!Holds(node)) break;
    if (auto waiter = sessions_.at(node)->commands.extract(receipt.command.id))
      waiter.mapped().done(receipt);
  }
}

net::Flow Hub::Renew(Session& session) {
  const net::PeerIdentity peer = session.peer;
  const Result<std::string> certificate =
      co_await signing_.Run([authority = authority_, peer, life = settings_.certificate_life] {
        return authority.IssueForNode(peer.name, peer.public_der, life);
      });
  if (!certificate || !Holds(peer.name)) co_return;
  Session& current = *sessions_.at(peer.name);
  if (current.peer.public_der != peer.public_der) co_return;
  current.Send({.certificate = *certificate});
  current.peer.expires = std::chrono::system_clock::now() + settings_.certificate_life;
  current.renewing = false;
}

void Hub::Dispatch(const std::string& name, const Command& command, nanoseconds age,
                   std::function<void(Receipt)> done) {
  if (!Holds(name) || sessions_.at(name)->number == 0 ||
      sessions_.at(name)->commands.contains(command.id)) {
    done(Unreachable(name, command, "its link has just gone"));
    return;
  }
  Session& session = *sessions_.at(name);
  const nanoseconds now = SinceBoot();
  const nanoseconds to_take = std::min<nanoseconds>(kTimeToTake, command.timeout) - age;
  const nanoseconds to_start = command.timeout - age;
  if (to_take <= 0s) {
    done({name,
          command,
          Fate::kExpired,
          {Denial::kExpired, "its time was up before it could be sent"}});
    return;
  }
  Session::Waiter& waiter = session.commands[command.id] = {command, std::move(done), nullptr,
                                                            now + to_start + kTimeToReturn};
  waiter.late = std::make_unique<net::Timer>(loop_, [&session, id = command.id] {
    const Session::Waiter late = std::move(session.commands.extract(id).mapped());
    late.done(
        late.taken
            ? Unknown(session.name, late.command, Denial::kTimedOut,
                      "has the command, but has not answered in time")
            : Unknown(session.name, late.command, Denial::kUnreachable,
                      "has not said that it has the command; if it has not, it will not run it"));
  });
  waiter.late->After(to_take + 100ms);
  session.owed += 2;
  session.Send({.dispatch = snapshot::Dispatch{command, session.ItsClock(now) + to_take,
                                               session.ItsClock(now) + to_start}});
}

void Hub::Ask(const std::string& name, snapshot::Query query,
              std::function<void(QueryResult)> done) {
  if (!Holds(name)) {
    done(Unanswered(Denial::kUnreachable, name));
    return;
  }
  Session& session = *sessions_.at(name);
  query.ticket = ++last_ticket_;
  Session::Asker& asker = session.queries[query.ticket] = {std::move(done), nullptr};
  asker.late = std::make_unique<net::Timer>(loop_, [&session, ticket = query.ticket] {
    session.queries.extract(ticket).mapped().done(Unanswered(Denial::kTimedOut, session.name));
  });
  asker.late->After(kTimeToAnswerQuery);
  ++session.owed;
  session.Send({.query = std::move(query)});
}

void Hub::Close(const std::string& name, std::string why, bool tell) {
  const std::unique_ptr<Session> session = std::move(sessions_.extract(name).mapped());
  const std::string& node = session->name;
  if (tell) session->Send({.farewell = why});
  LogInfo("{} has gone: {}", node, why);
  if (Presence presence = roster_.All().at(node)->presence;
      session->number != 0 && presence.session == session->number) {
    presence.connected = false;
    presence.why_down = std::move(why);
    presence.since = std::chrono::system_clock::now();
    roster_.SetPresence(node, std::move(presence));
    mirror_.Touch(node, true);
  }
  for (const Session::Waiter& waiter : session->commands | std::views::values)
    waiter.done(
        Unknown(node, waiter.command, Denial::kUnreachable, "lost its link before it answered"));
  for (const Session::Asker& asker : session->queries | std::views::values)
    asker.done(Unanswered(Denial::kUnreachable, node));
}

void Hub::Sweep() {
  sweep_.After(kSweepPeriod);
  const nanoseconds longest = snapshot::LongestSilence(settings_.interval);
  const nanoseconds now = SinceBoot();
  std::vector<std::string> silent;
  for (const auto& [name, session] : sessions_) {
    if (now - session->heard_at > longest) silent.push_back(name);
  }
  for (const std::string& name : silent)
    Close(name, fmt::format("nothing has come from it for {} s", longest / 1s), false);
}

net::Flow Hub::Inquire() {
  const auto open = co_await vault_.Run([](Records& records) { return records.OpenReceipts(); });
  inquire_.After(kInquiryPeriod);
  if (!open) co_return;
  const nanoseconds now = SinceBoot();
  const auto before = std::exchange(open_since_, {});
  std::map<std::string, FromServer> messages;
  for (const Receipt& receipt : *open) {
    // It may still be on its way from another replica. Its own time is by a clock that can be set.
    const std::pair key(receipt.node, receipt.command.id);
    const nanoseconds since = open_since_[key] = before.contains(key) ? before.at(key) : now;
    if (now - since < kTimeToTake || !Holds(receipt.node) ||
        sessions_.at(receipt.node)->commands.contains(receipt.command.id))
      continue;
    std::vector<Command>& inquiries = messages[receipt.node].inquiries;
    if (inquiries.size() < kMostInquiriesAtOnce) inquiries.push_back(receipt.command);
  }
  for (const auto& [name, message] : messages) sessions_.at(name)->Send(message);
}

Receipt Unreachable(const std::string& name, const Command& command, std::string_view why) {
  return {name,
          command,
          Fate::kRefused,
          {Denial::kUnreachable, fmt::format("{} cannot be reached: {}", name, why), "try again"}};
}

QueryResult Unanswered(Denial code, const std::string& name) {
  const bool late = code == Denial::kTimedOut;
  const net::Response problem =
      api::Problem(late ? 504 : 502, Word(code),
                   name + (late ? " has not answered in time" : " cannot be reached"));
  return {0, problem.status, *problem.body};
}

}  // namespace gpuward::server
