#include "server/nodes/connections.h"

#include <algorithm>
#include <ranges>

#include "api/shapes.h"
#include "base/log.h"
#include "server/nodes/host_check.h"
#include "server/nodes/session.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using wire::FromServer;
using wire::NodeQueryResult;

constexpr auto kSweepPeriod = 1s;
constexpr auto kInquiryPeriod = 2s;
constexpr nanoseconds kLongestRenewalRetry = 1min;
constexpr std::size_t kMaxReceiptsInMessage = 16;
constexpr std::size_t kMaxInquiriesAtOnce = 16;
constexpr double kBytesThatCountAsMessage = 16384;
constexpr std::size_t kMaxReceiptsBeingStored = 32;

Result<> CheckReport(const NodeSummary& report) {
  if (report.gpus.size() > NodeConnections::kMaxGpus ||
      report.dismissed.size() > NodeConnections::kMaxGpus ||
      report.drivers.size() > kAll<Vendor>.size())
    return Fail(fmt::format("it reported over {} GPUs", NodeConnections::kMaxGpus));
  std::size_t longest = std::max(report.version.size(), report.listen.size());
  for (const DriverStatus& driver : report.drivers)
    longest = std::max(longest, driver.version.size());
  std::vector<std::string_view> uuids;
  for (const GpuSummary& gpu : report.gpus) {
    const Identity& is = gpu.identity;
    longest = std::max({longest, is.uuid.size(), is.name.size(), is.pci_address.size(),
                        is.pci_id.size(), gpu.reason.size(), gpu.values.size()});
    uuids.emplace_back(is.uuid);
  }
  std::ranges::sort(uuids);
  if (longest > NodeConnections::kLongestText)
    return Fail(fmt::format("it reported a text of over {} bytes", NodeConnections::kLongestText));
  if (std::ranges::adjacent_find(uuids) != uuids.end() || (!uuids.empty() && uuids.front().empty()))
    return Fail("it reported GPUs that cannot be told apart");
  return {};
}

Receipt Unknown(const std::string& name, const Command& command, ErrorCode code,
                std::string_view why) {
  return {name, command, Outcome::kUnknown, Error{code, fmt::format("{} {}", name, why)}};
}

}  // namespace

NodeConnections::NodeConnections(net::EventLoop& loop, NodeRegistry& registry,
                                 RegistrySync& registry_sync, DatabaseWorker& database_worker,
                                 net::Authority authority, ConnectionSettings settings,
                                 AskElsewhere ask_elsewhere)
    : loop_(loop),
      registry_(registry),
      registry_sync_(registry_sync),
      database_worker_(database_worker),
      authority_(std::move(authority)),
      settings_(settings),
      ask_elsewhere_(std::move(ask_elsewhere)),
      signing_(loop),
      sweep_(loop, [this] { Sweep(); }),
      inquire_(loop, [this] { Inquire(); }) {
  sweep_.After(kSweepPeriod);
  inquire_.After(kInquiryPeriod);
}

NodeConnections::~NodeConnections() = default;

void NodeConnections::Review(const std::string& name) {
  if (!Holds(name)) return;
  const Session& session = *sessions_.at(name);
  const NodeEntry& entry = *registry_.All().at(name);
  if (entry.spec.key != session.peer.public_der) {
    Close(session, "this node is revoked, removed or replaced", true);
  } else if (session.number != 0 && entry.status.session > session.number) {
    Close(session, "it has connected anew", true);
  }
}

void NodeConnections::Receive(Session& session, std::string_view bytes) {
  const nanoseconds now = SinceBoot();
  const bool owed = session.owed > 0;
  session.owed -= static_cast<std::size_t>(owed);
  Result<> taken = Fail("it sent too much, too fast");
  if (owed || session.allowance.Take(
                  now, 1 + static_cast<double>(bytes.size()) / kBytesThatCountAsMessage)) {
    auto message = wire::FromBytes<wire::FromNode>(bytes);
    const bool sound =
        message && (message->receipts.empty() || bytes.size() <= wire::kLargestReceiptsMessage);
    taken = sound ? Take(session, *std::move(message)) : Fail("it sent a malformed message");
  }
  if (!taken) Close(session, taken.error().message, true);
}

Result<> NodeConnections::Take(Session& session, wire::FromNode message) {
  const nanoseconds now = SinceBoot();
  session.clock = std::max(session.ItsClock(now), message.clock);
  session.heard_at = now;
  if (message.leaving) return Fail("its agent was stopped");
  if (message.report) TRY(CheckReport(*message.report));
  if (!session.admitted) TRY(TakeFromCandidate(session, message));
  if (message.report && session.admitted)
    TRY(TakeReport(session, *std::move(message.report), session.clock - message.clock));
  if (const auto waiter = session.commands.find(message.taken); waiter != session.commands.end()) {
    waiter->second.taken = true;
    waiter->second.late->After(waiter->second.ends_at - now);
  }
  if (message.receipts.size() > kMaxReceiptsInMessage ||
      !std::ranges::all_of(message.receipts,
                           [](const Receipt& r) { return api::IsCommandId(r.command.id); })) {
    return Fail("it sent malformed receipts");
  }
  if (message.result) {
    TRY(TakeResult(session, *std::move(message.result)));
  } else if (!message.receipts.empty()) {
    if (!session.admitted && HolderOf(session.name)) return {};  // They may be a second host's.
    // No node may keep the database busy. What is passed over here, a sound one sends again.
    std::erase_if(message.receipts, [&](const Receipt& receipt) {
      return !session.commands.contains(receipt.command.id) &&
             (being_stored_[session.name] >= kMaxReceiptsBeingStored ||
              !session.unasked_receipts.Take(now));
    });
    if (!message.receipts.empty()) Store(session.name, std::move(message.receipts));
  } else if (message.taken.empty()) {
    session.Send({});
  }
  return {};
}

Result<> NodeConnections::TakeResult(Session& session, NodeQueryResult result) {
  const auto asker = session.queries.find(result.ticket);
  if (asker == session.queries.end()) return {};
  std::string& body = asker->second.body;
  if (body.size() + result.body.size() > wire::kLargestAnswer)
    return Fail(fmt::format("it sent an answer of over {} bytes", wire::kLargestAnswer));
  body += result.body;
  if (result.continues) {
    // Only a full part earns the next, so that small ones cannot go on for ever.
    session.owed += static_cast<std::size_t>(result.body.size() >= wire::kAnswerPart);
    return {};
  }
  result.body = std::move(body);
  session.queries.extract(asker).mapped().done(std::move(result));
  return {};
}

Result<> NodeConnections::TakeReport(Session& session, NodeSummary report, nanoseconds age) {
  const NodeStatus& before = registry_.All().at(session.name)->status;
  const WallTime now = std::chrono::system_clock::now();
  const bool first = session.number == 0;
  std::ranges::move(std::exchange(session.foreign_gpus, {}), std::back_inserter(report.dismissed));
  NodeSummary merged = Merge(before.summary, std::move(report));
  if (merged.gpus.size() > kMaxGpus) return Fail(fmt::format("it has had over {} GPUs", kMaxGpus));
  if (first)
    session.number = std::max<std::int64_t>(before.session + 1, now.time_since_epoch() / 1ms);
  registry_sync_.Touch(session.name, first || !SameButForReadings(before.summary, merged));
  const std::string& key = session.peer.public_der;
  session.host->gpus = PresentUuids(merged);
  std::vector<std::string> original =
      before.host_key == key ? OriginalGpus(before.original_gpus, merged) : session.host->gpus;
  registry_.SetPresence(session.name, {session.number, registry_.Replica(), true, "",
                                       first ? now : before.since, session.address, now - age,
                                       std::move(merged), *session.host, key, std::move(original)});
  if (session.peer.expires - now < settings_.certificate_life / 2 &&
      SinceBoot() >= session.renew_after)
    Renew(session);
  return {};
}

net::Coroutine NodeConnections::Store(std::string name, std::vector<Receipt> receipts) {
  const std::string node = std::move(name);
  const std::size_t count = receipts.size();
  being_stored_[node] += count;
  const auto stored =
      co_await database_worker_.Run([node, receipts = std::move(receipts)](FleetStore& records) {
        return records.Accept(node, receipts);
      });
  being_stored_[node] -= count;
  const std::string trouble = stored ? "" : OneLine(stored.error());
  if (std::exchange(store_trouble_, trouble) != trouble && !stored)
    LogWarning("cannot store the nodes' records of commands, which they will send again: {}",
               trouble);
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

net::Coroutine NodeConnections::Renew(Session& session) {
  const net::PeerIdentity peer = session.peer;
  // If this try fails, the first report after the pause brings the next.
  session.renew_after =
      SinceBoot() + std::min(kLongestRenewalRetry, nanoseconds(settings_.certificate_life) / 20);
  const Result<std::string> certificate =
      co_await signing_.Run([authority = authority_, peer, life = settings_.certificate_life] {
        return authority.IssueForNode(peer.name, peer.public_der, life);
      });
  if (!certificate) {
    LogWarning("cannot renew the certificate of {}, which expires at {}, and will try again: {}",
               peer.name, FormatTime(peer.expires), OneLine(certificate.error()));
  }
  if (!certificate || !Holds(peer.name)) co_return;
  Session& current = *sessions_.at(peer.name);
  if (current.peer.public_der != peer.public_der) co_return;
  current.Send({.certificate = *certificate});
  current.peer.expires = std::chrono::system_clock::now() + settings_.certificate_life;
}

void NodeConnections::Dispatch(const std::string& name, const Command& command, nanoseconds age,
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
    done({name, command, Outcome::kExpired,
          Error{ErrorCode::kExpired, "its time was up before it could be sent"}});
    return;
  }
  Session::Waiter& waiter = session.commands[command.id] = {command, std::move(done), nullptr,
                                                            now + to_start + kTimeToReturn};
  waiter.late = std::make_unique<net::Timer>(loop_, [&session, id = command.id] {
    const Session::Waiter late = std::move(session.commands.extract(id).mapped());
    late.done(
        late.taken
            ? Unknown(session.name, late.command, ErrorCode::kTimedOut,
                      "has the command, but has not answered in time")
            : Unknown(session.name, late.command, ErrorCode::kUnreachable,
                      "has not said that it has the command; if it has not, it will not run it"));
  });
  waiter.late->After(to_take + 100ms);
  session.owed += 2;
  session.Send({.dispatch = wire::DispatchedCommand{command, session.ItsClock(now) + to_take,
                                                    session.ItsClock(now) + to_start}});
}

void NodeConnections::Ask(const std::string& name, wire::NodeQuery query,
                          std::function<void(NodeQueryResult)> done) {
  if (!Holds(name)) {
    done(Unanswered(ErrorCode::kUnreachable, name));
    return;
  }
  Session& session = *sessions_.at(name);
  query.ticket = ++last_ticket_;
  query.takes_parts = true;
  Session::Asker& asker = session.queries[query.ticket] = {std::move(done), nullptr};
  asker.late = std::make_unique<net::Timer>(loop_, [&session, ticket = query.ticket] {
    session.owed += wire::kLargestAnswer / wire::kAnswerPart;  // They may yet come.
    session.queries.extract(ticket).mapped().done(Unanswered(ErrorCode::kTimedOut, session.name));
  });
  asker.late->After(kTimeToAnswerQuery);
  ++session.owed;
  session.Send({.query = std::move(query)});
}

void NodeConnections::Close(const Session& closing, std::string why, bool tell) {
  const std::shared_ptr<Session> session =
      closing.admitted ? std::move(sessions_.extract(closing.name).mapped())
                       : std::move(candidates_.extract(FindCandidate(closing)).mapped());
  const std::string& node = session->name;
  if (tell) session->Send({.farewell = why});
  session->admitted ? LogInfo("{} has gone: {}", node, why)
                    : LogInfo("a link for {} from {} has ended: {}", node, session->address, why);
  if (NodeStatus status = registry_.All().at(node)->status;
      session->number != 0 && status.session == session->number) {
    status.connected = false;
    status.why_down = std::move(why);
    status.since = std::chrono::system_clock::now();
    registry_.SetPresence(node, std::move(status));
    registry_sync_.Touch(node, true);
  }
  for (const Session::Waiter& waiter : session->commands | std::views::values)
    waiter.done(
        Unknown(node, waiter.command, ErrorCode::kUnreachable, "lost its link before it answered"));
  for (const Session::Asker& asker : session->queries | std::views::values)
    asker.done(Unanswered(ErrorCode::kUnreachable, node));
}

void NodeConnections::Sweep() {
  sweep_.After(kSweepPeriod);
  const nanoseconds longest = wire::LongestSilence(settings_.interval);
  const nanoseconds now = SinceBoot();
  std::vector<std::shared_ptr<Session>> silent;
  const auto check = [&](const auto& entry) {
    if (now - entry.second->heard_at > longest) silent.emplace_back(entry.second);
  };
  std::ranges::for_each(candidates_, check);
  std::ranges::for_each(sessions_, check);
  for (const std::shared_ptr<Session>& session : silent)
    Close(*session, fmt::format("nothing has come from it for {} s", longest / 1s), false);
}

net::Coroutine NodeConnections::Inquire() {
  const auto open =
      co_await database_worker_.Run([](FleetStore& records) { return records.OpenReceipts(); });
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
    if (inquiries.size() < kMaxInquiriesAtOnce) inquiries.push_back(receipt.command);
  }
  for (const auto& [name, message] : messages) sessions_.at(name)->Send(message);
}

Receipt Unreachable(const std::string& name, const Command& command, std::string_view why) {
  return {name, command, Outcome::kRefused,
          Error{ErrorCode::kUnreachable, fmt::format("{} cannot be reached: {}", name, why),
                "try again"}};
}

NodeQueryResult Unanswered(ErrorCode code, const std::string& name) {
  const bool late = code == ErrorCode::kTimedOut;
  const net::Response problem =
      api::Problem(late ? 504 : 502, Word(code),
                   name + (late ? " has not answered in time" : " cannot be reached"));
  return {0, problem.status, *problem.body};
}

}  // namespace gpuward::server
