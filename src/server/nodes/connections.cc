#include "server/nodes/connections.h"

#include <algorithm>
#include <ranges>

#include "api/response.h"
#include "base/log.h"
#include "control/node_text.h"
#include "model/card.h"
#include "model/holders.h"
#include "server/nodes/host_check.h"
#include "server/nodes/session.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using wire::FromServer;
using wire::NodeQueryResult;

constexpr auto kSilenceCheckPeriod = 1s;
constexpr auto kOpenCommandsPeriod = 2s;
constexpr nanoseconds kMaxRenewalRetryDelay = 1min;
constexpr std::size_t kMaxStringBytes = 256;
static_assert(kMaxHolderTextBytes <= kMaxStringBytes);
constexpr std::size_t kMaxReceiptsInMessage = 16;
constexpr std::size_t kMaxUnresolvedInMessage = 16;
constexpr double kBytesThatCountAsMessage = 16384;
constexpr std::size_t kMaxReceiptsBeingStored = 32;
// In a fleet of up to this many nodes, each node sends its running totals as often as it reports.
// In a larger fleet the nodes send them less often, so that the database's load stays the same.
constexpr std::int64_t kNodesAtFullProgressRate = 300;
constexpr nanoseconds kMaxProgressPeriod = 5min;

Receipt UnknownOutcome(const std::string& name, const Command& command, ErrorCode code,
                       std::string_view why) {
  return {name, command, Outcome::kUnknown, Error{code, fmt::format("{} {}", name, why)}};
}

NodeQueryResult SilentNodeProblem(const std::string& name, nanoseconds silence) {
  const net::HttpResponse problem = api::ProblemResponse(Error{
      ErrorCode::kTimedOut,
      fmt::format("{} does not answer, and has sent nothing for {} s", name, silence / 1s),
      "check whether the node hangs, its agent's process is stopped, or its network is down"});
  return {0, problem.status, *problem.body};
}

}  // namespace

NodeConnections::NodeConnections(NodeRegistry& registry, ConnectionEnvironment& environment,
                                 ConnectionSettings settings)
    : registry_(registry),
      environment_(environment),
      settings_(settings),
      silence_timer_(environment.After(kSilenceCheckPeriod, [this] { CloseSilentSessions(); })),
      open_commands_timer_(
          environment.After(kOpenCommandsPeriod, [this] { AskAboutOpenCommands(); })) {}

NodeConnections::~NodeConnections() = default;

Result<> NodeConnections::CheckSizes(std::size_t gpus, std::size_t longest_string) {
  if (gpus > kMaxGpus) return Fail(fmt::format("the node reported over {} GPUs", kMaxGpus));
  if (longest_string > kMaxStringBytes)
    return Fail(fmt::format("the node reported a string of over {} bytes", kMaxStringBytes));
  return {};
}

Result<> NodeConnections::CheckReport(const NodeSummary& report) {
  if (report.drivers.size() > kAllValues<Vendor>.size())
    return Fail("the node reported more drivers than there are vendors");
  std::size_t longest = std::max(report.version.size(), report.listen.size());
  for (const DriverStatus& driver : report.drivers)
    longest = std::max(longest, driver.version.size());
  std::vector<std::string_view> uuids;
  std::size_t holders = 0;
  for (const GpuSummary& gpu : report.gpus) {
    const Identity& id = gpu.identity;
    longest =
        std::max({longest, id.uuid.size(), id.name.size(), id.pci_address.size(), id.pci_id.size(),
                  gpu.reason.size(), gpu.values.size(), gpu.serial.size(), gpu.vbios.size()});
    for (const GpuHolder& holder : gpu.holders) {
      longest = std::max({longest, holder.id.size(), holder.account.size(),
                          holder.pod_namespace.size(), holder.user.size()});
    }
    if (gpu.holders.size() > kMaxHoldersOfGpu)
      return Fail(fmt::format("the node reported over {} holders of one GPU", kMaxHoldersOfGpu));
    holders += gpu.holders.size();
    uuids.emplace_back(id.uuid);
  }
  for (const HealthReason& finding : report.findings) {
    longest =
        std::max({longest, finding.code.size(), finding.message.size(), finding.action.size()});
  }
  for (const Repair& repair : report.repairs) {
    longest = std::max({longest, repair.id.size(), repair.uuid.size(), repair.cause.size(),
                        repair.message.size(), repair.action.size()});
  }
  TRY(CheckSizes(report.repairs.size(), longest));
  std::size_t gpus_of_jobs = 0;
  for (const JobActivity& job : report.jobs) {
    longest = std::max({longest, job.group.size(), job.id.size(), job.raised.size()});
    gpus_of_jobs += std::max<std::size_t>(job.gpus.size(), 1);
    for (const GpuActivity& gpu : job.gpus)
      longest = std::max(
          {longest, gpu.gpu.uuid.size(), gpu.gpu.node.size(), gpu.gpu.partition_uuid.size()});
  }
  if (gpus_of_jobs > JobActivity::kMaxGpusInReport)
    return Fail(
        fmt::format("the node reported over {} GPUs of jobs", JobActivity::kMaxGpusInReport));
  TRY(CheckSizes(std::max(report.gpus.size(), report.excluded_uuids.size()), longest));
  if (holders > kMaxHoldersInReport)
    return Fail(fmt::format("the node reported over {} holders", kMaxHoldersInReport));
  std::ranges::sort(uuids);
  if (std::ranges::adjacent_find(uuids) != uuids.end() || (!uuids.empty() && uuids.front().empty()))
    return Fail("the node reported a GPU whose UUID is empty or not unique");
  return {};
}

void NodeConnections::OnNodeChanged(const std::string& name) {
  if (!IsAdmitted(name)) return;
  Session& session = *sessions_.at(name);
  const NodeEntry& entry = *registry_.All().at(name);
  if (entry.spec.key != session.peer.public_der) {
    Close(session, "this node is revoked, removed or replaced", Notify::kYes);
  } else if (session.number != 0 && entry.status.session > session.number) {
    Close(session, "the node has opened a newer connection", Notify::kYes);
  } else if (const std::optional<std::string>& reason = entry.spec.drain_reason;
             std::exchange(session.told_drain_reason, reason) != reason) {
    session.Send({.drained = reason.has_value(), .drain_reason = reason.value_or("")});
  }
}

void NodeConnections::Receive(Session& session, std::string_view bytes) {
  const bool expected = session.expected_replies > 0;
  session.expected_replies -= static_cast<std::size_t>(expected);
  const double cost = 1 + static_cast<double>(bytes.size()) / kBytesThatCountAsMessage;
  Result<> handled = Fail("the node sent messages too fast");
  if (expected || session.message_limiter.Take(environment_.Now(), cost)) {
    auto message = wire::FromBytes<wire::FromNode>(bytes);
    const bool valid =
        message && (message->receipts.empty() || bytes.size() <= wire::kMaxReceiptsMessageBytes);
    handled = valid ? HandleMessage(session, *std::move(message))
                    : Fail("the node sent a malformed message");
  }
  if (!handled) Close(session, handled.error().message, Notify::kYes);
}

Result<> NodeConnections::HandleMessage(Session& session, wire::FromNode message) {
  const nanoseconds now = environment_.Now();
  session.node_clock = std::max(session.NodeClockAt(now), message.sent_at);
  session.heard_at = now;
  session.unanswered_since.reset();
  session.is_checking_liveness = false;
  if (message.stopping) return Fail(std::string(kAgentStoppedReason));
  if (message.report) TRY(CheckReport(*message.report));
  if (!session.admitted) TRY(HandleCandidateMessage(session, message));
  if (message.report && session.admitted)
    TRY(HandleReport(session, *std::move(message.report), session.node_clock - message.sent_at));
  if (const auto pending = session.commands.find(message.accepted_command_id);
      pending != session.commands.end()) {
    pending->second.accepted = true;
    TimeOutCommandAfter(session, pending->first, pending->second.receipt_deadline - now);
  }
  if (message.receipts.size() > kMaxReceiptsInMessage ||
      !std::ranges::all_of(message.receipts,
                           [](const Receipt& r) { return api::IsCommandId(r.command.id); })) {
    return Fail("the node sent malformed receipts");
  }
  if (message.result) {
    TRY(HandleQueryResult(session, *std::move(message.result)));
  } else if (message.records) {
    if (session.admitted) StoreRecords(session, *std::move(message.records));
  } else if (!message.receipts.empty()) {
    // A candidate's receipts may come from a copy of the node.
    if (!session.admitted && HolderOf(session.name)) return {};
    // One node must not keep the database busy. An agent sends the dropped receipts again.
    std::erase_if(message.receipts, [&](const Receipt& receipt) {
      return !session.commands.contains(receipt.command.id) &&
             (receipts_being_stored_[session.name] >= kMaxReceiptsBeingStored ||
              !session.unrequested_receipt_limiter.Take(now));
    });
    if (!message.receipts.empty()) StoreReceipts(session.name, std::move(message.receipts));
  } else if (message.accepted_command_id.empty()) {
    session.Send({});
  }
  return {};
}

Result<> NodeConnections::HandleQueryResult(Session& session, NodeQueryResult result) {
  const auto pending = session.queries.find(result.request_id);
  if (pending == session.queries.end()) return {};
  std::string& body = pending->second.body;
  if (body.size() + result.body.size() > wire::kMaxAnswerBytes)
    return Fail(fmt::format("the node sent an answer of over {} bytes", wire::kMaxAnswerBytes));
  body += result.body;
  if (result.has_more) {
    // Only a full part exempts the next part from the rate limit, so tiny parts cannot flood.
    session.expected_replies +=
        static_cast<std::size_t>(result.body.size() >= wire::kAnswerPartBytes);
    return {};
  }
  result.body = std::move(body);
  session.queries.extract(pending).mapped().done(std::move(result));
  return {};
}

Result<> NodeConnections::HandleReport(Session& session, NodeSummary report, nanoseconds age) {
  const NodeStatus& before = registry_.All().at(session.name)->status;
  const WallTime now = environment_.WallNow();
  const bool first = session.number == 0;
  std::ranges::move(std::exchange(session.foreign_gpus, {}),
                    std::back_inserter(report.excluded_uuids));
  report.findings.resize(std::min(report.findings.size(), NodeSummary::kMaxFindings));
  NodeSummary merged = AddLostGpus(before.summary, std::move(report));
  if (merged.gpus.size() > kMaxGpus)
    return Fail(fmt::format("the node has had over {} GPUs, counting the lost ones", kMaxGpus));
  if (first)
    session.number = std::max<std::int64_t>(before.session + 1, now.time_since_epoch() / 1ms);
  environment_.SaveStatus(session.name, first || !EqualIgnoringReadings(before.summary, merged));
  const std::string& key = session.peer.public_der;
  session.host->gpus = PresentUuids(merged);
  std::vector<std::string> original =
      before.host_key == key ? OriginalGpus(before.original_gpus, merged) : session.host->gpus;
  registry_.SetStatus(session.name, {session.number, registry_.ReplicaId(), true, "",
                                     first ? now : before.since, session.address, now - age,
                                     std::move(merged), *session.host, key, std::move(original)});
  if (session.peer.expires - now < settings_.certificate_life / 2 &&
      environment_.Now() >= session.next_renewal_attempt)
    RenewCertificate(session);
  return {};
}

net::Coroutine NodeConnections::StoreReceipts(std::string name, std::vector<Receipt> receipts) {
  const std::string node = std::move(name);
  const std::size_t count = receipts.size();
  receipts_being_stored_[node] += count;
  const auto stored = co_await environment_.StoreNodeReceipts(node, std::move(receipts));
  receipts_being_stored_[node] -= count;
  const std::string error = stored ? "" : MessageWithHint(stored.error());
  if (std::exchange(last_store_error_, error) != error && !stored)
    LogWarning("cannot store the nodes' receipts, which the nodes will send again: {}", error);
  if (!stored || !IsAdmitted(node)) co_return;
  FromServer acknowledgement;
  for (const Receipt& receipt : *stored)
    acknowledgement.stored_receipt_ids.push_back(receipt.command.id);
  sessions_.at(node)->Send(acknowledgement);
  for (const Receipt& receipt : *stored) {
    if (!IsAdmitted(node)) break;
    if (auto pending = sessions_.at(node)->commands.extract(receipt.command.id))
      pending.mapped().done(receipt);
  }
}

// A node gets one batch stored at a time, so it cannot keep the database from the other nodes.
void NodeConnections::StoreRecords(Session& session, wire::RecordBatch batch) {
  if (std::exchange(session.is_storing_records, true)) return;
  const auto acknowledge = [this, weak = std::weak_ptr(sessions_.at(session.name))](
                               std::optional<std::int64_t> stored_through) {
    const std::shared_ptr<Session> sender = weak.lock();
    if (!sender) return;
    const nanoseconds interval = settings_.report_interval;
    const nanoseconds period = interval * std::ssize(registry_.All()) / kNodesAtFullProgressRate;
    sender->is_storing_records = false;
    // The next batch of a backlog follows at once, and does not count as a flood.
    sender->expected_replies = std::max<std::size_t>(sender->expected_replies, 1);
    sender->Send({.record_ack = wire::RecordAck{
                      stored_through, std::max(interval, std::min(period, kMaxProgressPeriod))}});
  };
  environment_.StoreRecords(session.name, std::move(batch), acknowledge);
}

net::Coroutine NodeConnections::RenewCertificate(Session& session) {
  const net::PeerIdentity peer = session.peer;
  const std::chrono::seconds life = settings_.certificate_life;
  // If this attempt fails, the first report after the delay starts the next attempt.
  session.next_renewal_attempt =
      environment_.Now() + std::min(kMaxRenewalRetryDelay, nanoseconds(life) / 20);
  const Result<std::string> certificate = co_await environment_.IssueCertificate(peer, life);
  if (!certificate) {
    LogWarning("cannot renew the certificate of {}, which expires at {}, and will try again: {}",
               peer.name, FormatTime(peer.expires), MessageWithHint(certificate.error()));
  }
  if (!certificate || !IsAdmitted(peer.name)) co_return;
  Session& current = *sessions_.at(peer.name);
  if (current.peer.public_der != peer.public_der) co_return;
  current.Send({.certificate = *certificate});
  current.peer.expires = environment_.WallNow() + life;
}

void NodeConnections::Dispatch(const std::string& name, const Command& command, nanoseconds age,
                               std::function<void(Receipt)> done) {
  if (!IsAdmitted(name) || sessions_.at(name)->number == 0 ||
      sessions_.at(name)->commands.contains(command.id)) {
    done(UnreachableReceipt(name, command, "its connection has just ended"));
    return;
  }
  Session& session = *sessions_.at(name);
  const nanoseconds now = environment_.Now();
  const nanoseconds to_accept = std::min<nanoseconds>(kAcceptTimeout, command.timeout) - age;
  const nanoseconds to_start = command.timeout - age;
  if (to_accept <= 0s) {
    done({name, command, Outcome::kExpired,
          Error{ErrorCode::kExpired, "the command expired before the server could send it"}});
    return;
  }
  session.commands[command.id] = {command, std::move(done), now + to_start + kReplyTransitTime};
  TimeOutCommandAfter(session, command.id, to_accept + 100ms);
  session.expected_replies += 2;  // The node accepts the command, and later sends its receipt.
  const nanoseconds node_now = session.NodeClockAt(now);
  session.Send(
      {.dispatch = wire::DispatchedCommand{command, node_now + to_accept, node_now + to_start}});
}

void NodeConnections::TimeOutCommandAfter(Session& session, const std::string& id,
                                          nanoseconds delay) {
  session.commands.at(id).timeout = environment_.After(delay, [&session, id] {
    const Session::PendingCommand late = std::move(session.commands.extract(id).mapped());
    late.done(late.accepted
                  ? UnknownOutcome(session.name, late.command, ErrorCode::kTimedOut,
                                   "has the command, but has not answered in time")
                  : UnknownOutcome(session.name, late.command, ErrorCode::kUnreachable,
                                   "has not confirmed that it received the command; if the "
                                   "command has not arrived yet, it will never run"));
  });
}

void NodeConnections::Ask(const std::string& name, wire::NodeQuery query, QueryCallback done) {
  if (!IsAdmitted(name)) {
    done(UnansweredQuery(ErrorCode::kUnreachable, name));
    return;
  }
  Session& session = *sessions_.at(name);
  const std::int64_t id = query.request_id = ++last_request_id_;
  const nanoseconds now = environment_.Now();
  if (!session.unanswered_since) session.unanswered_since = now;
  if (query.route == kLivenessRoute) session.is_checking_liveness = true;
  session.queries[id] = {std::move(done)};
  WatchQuery(session, id, now);
  ++session.expected_replies;
  session.Send({.query = std::move(query)});
}

// A node that is only slow to read its records answers a liveness check at once. A frozen node does
// not, and so its callers need not wait for the whole timeout.
void NodeConnections::WatchQuery(Session& session, std::int64_t id, nanoseconds asked_at) {
  session.queries.at(id).timeout = environment_.After(1s, [this, &session, id, asked_at] {
    const nanoseconds now = environment_.Now();
    // If the server itself was held up, the node may not have had its liveness check yet.
    const bool is_silent = session.is_checking_liveness &&
                           now - session.unanswered_since.value_or(now) >= kSilentNodeTimeout;
    if (is_silent || now - asked_at >= kQueryTimeout) {
      // The parts of the answer may still arrive, and must not count as a flood.
      session.expected_replies += wire::kMaxAnswerBytes / wire::kAnswerPartBytes;
      session.queries.extract(id).mapped().done(
          is_silent ? SilentNodeProblem(session.name, now - session.heard_at)
                    : UnansweredQuery(ErrorCode::kTimedOut, session.name));
      return;
    }
    if (session.unanswered_since && !std::exchange(session.is_checking_liveness, true)) {
      ++session.expected_replies;
      session.Send({.query = wire::NodeQuery{.request_id = ++last_request_id_,
                                             .route = std::string(kLivenessRoute)}});
    }
    WatchQuery(session, id, asked_at);
  });
}

void NodeConnections::TellCardFaults(const std::string& name, const CardFaults& card) {
  const auto session = sessions_.find(name);
  if (session == sessions_.end()) return;
  CardFaults& told = session->second->told_card_faults[card.uuid];
  if (told == card) return;
  told = card;
  session->second->Send({.card_faults = {card}});
}

void NodeConnections::TellJobVerdicts(
    const std::map<std::string, std::vector<JobVerdict>>& verdicts) {
  const std::vector<JobVerdict> none;
  for (const auto& [name, session] : sessions_) {
    const auto found = verdicts.find(name);
    const std::vector<JobVerdict>& own = found == verdicts.end() ? none : found->second;
    if (session->told_job_verdicts == own) continue;
    session->told_job_verdicts = own;
    session->Send({.job_verdicts = own});
  }
}

void NodeConnections::TellRepairPermits(const std::map<std::string, RepairPermit>& permits) {
  const RepairPermit none;
  for (const auto& [name, session] : sessions_) {
    const auto found = permits.find(name);
    const RepairPermit& own = found == permits.end() ? none : found->second;
    if (session->told_repair_permit == own) continue;
    session->told_repair_permit = own;
    session->Send({.repair_permit = own});
  }
}

void NodeConnections::Close(const Session& closing, std::string reason, Notify notify) {
  const std::shared_ptr<Session> session =
      closing.admitted ? std::move(sessions_.extract(closing.name).mapped())
                       : std::move(candidates_.extract(FindCandidate(closing)).mapped());
  const std::string& node = session->name;
  if (notify == Notify::kYes) session->Send({.disconnect_reason = reason});
  session->admitted
      ? LogInfo("{} has disconnected: {}", node, reason)
      : LogInfo("a connection for {} from {} has ended: {}", node, session->address, reason);
  if (NodeStatus status = registry_.All().at(node)->status;
      session->number != 0 && status.session == session->number) {
    status.connected = false;
    status.down_reason = std::move(reason);
    status.since = environment_.WallNow();
    registry_.SetStatus(node, std::move(status));
    environment_.SaveStatus(node, true);
  }
  for (const Session::PendingCommand& pending : session->commands | std::views::values)
    pending.done(UnknownOutcome(node, pending.command, ErrorCode::kUnreachable,
                                "lost its connection before it answered"));
  for (const Session::PendingQuery& pending : session->queries | std::views::values)
    pending.done(UnansweredQuery(ErrorCode::kUnreachable, node));
}

void NodeConnections::CloseSilentSessions() {
  silence_timer_ = environment_.After(kSilenceCheckPeriod, [this] { CloseSilentSessions(); });
  const nanoseconds timeout = wire::SilenceTimeout(settings_.report_interval);
  const nanoseconds now = environment_.Now();
  std::vector<std::shared_ptr<Session>> silent;
  const auto check = [&](const auto& entry) {
    if (now - entry.second->heard_at > timeout) silent.emplace_back(entry.second);
  };
  std::ranges::for_each(candidates_, check);
  std::ranges::for_each(sessions_, check);
  for (const std::shared_ptr<Session>& session : silent)
    Close(*session, fmt::format("the node has sent nothing for {} s", timeout / 1s), Notify::kNo);
}

net::Coroutine NodeConnections::AskAboutOpenCommands() {
  const auto open = co_await environment_.OpenReceipts();
  open_commands_timer_ =
      environment_.After(kOpenCommandsPeriod, [this] { AskAboutOpenCommands(); });
  if (!open) co_return;
  const nanoseconds now = environment_.Now();
  const auto before = std::exchange(open_since_, {});
  std::map<std::string, FromServer> messages;
  for (const Receipt& receipt : *open) {
    // A young command may still be on its way from another replica. Its age is measured here,
    // because the time in the command comes from a wall clock, which can be set.
    const std::pair key(receipt.node, receipt.command.id);
    const nanoseconds since = open_since_[key] = before.contains(key) ? before.at(key) : now;
    if (now - since < kAcceptTimeout || !IsAdmitted(receipt.node) ||
        sessions_.at(receipt.node)->commands.contains(receipt.command.id) ||
        !CheckKnowsActions(*registry_.All().at(receipt.node), receipt.command))
      continue;
    std::vector<Command>& unresolved = messages[receipt.node].unresolved_commands;
    if (unresolved.size() < kMaxUnresolvedInMessage) unresolved.push_back(receipt.command);
  }
  for (const auto& [name, message] : messages) sessions_.at(name)->Send(message);
}

Result<> CheckRunsDiag(const NodeEntry& entry) {
  if (entry.status.summary.runs_diag) return {};
  return Fail(
      ErrorCode::kNotSupported,
      fmt::format("the agent on {} is of a release that has no diagnostic runs", entry.name),
      "upgrade gpuward on that node");
}

Result<> CheckKnowsActions(const NodeEntry& entry, const Command& command) {
  const bool is_repair = command.Has(Action::kRepair) || command.Has(Action::kRepairCancel);
  if (is_repair && !entry.status.summary.runs_repairs) {
    return Fail(ErrorCode::kNotSupported,
                fmt::format("the agent on {} is of a release that has no repairs", entry.name),
                "upgrade gpuward on that node");
  }
  const bool is_diag = command.Has(Action::kDiag) || command.Has(Action::kDiagCancel);
  return is_diag ? CheckRunsDiag(entry) : Result<>();
}

Receipt UnreachableReceipt(const std::string& name, const Command& command, std::string_view why) {
  return {name, command, Outcome::kRefused,
          Error{ErrorCode::kUnreachable, fmt::format("{} cannot be reached: {}", name, why),
                "try again"}};
}

NodeQueryResult UnansweredQuery(ErrorCode code, const std::string& name) {
  const bool late = code == ErrorCode::kTimedOut;
  const net::HttpResponse problem =
      api::ProblemResponse(late ? 504 : 502, EnumName(code),
                           name + (late ? " has not answered in time" : " cannot be reached"));
  return {0, problem.status, *problem.body};
}

}  // namespace gpuward::server
