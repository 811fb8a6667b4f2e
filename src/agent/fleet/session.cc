#include "agent/fleet/session.h"

#include <algorithm>

#include "api/enrolment.h"
#include "base/log.h"
#include "base/system/random.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// These two keep the rate of receipts below the server's limits.
constexpr auto kReceiptsDelay = 250ms;
constexpr std::int64_t kMaxReceiptsAtOnce = 16;
constexpr auto kReceiptsRetryDelay = 10s;
constexpr auto kEnrolmentRetryDelay = 10s;

/// Returns the GPUs of each `health accept` whose receipt no server has stored yet. It blocks.
std::set<std::string> UnsentAcceptances(const FleetSession::Setup& setup) {
  std::set<std::string> uuids;
  if (setup.enrolment_file.empty() || !Exists(setup.enrolment_file)) return uuids;
  const auto unsent = Journal(setup.journal).Unsent(Journal::kMaxEntries);
  for (const Receipt& receipt : unsent ? *unsent : std::span<const Receipt>()) {
    for (const ChangeRecord& change : receipt.changes) {
      if (change.action == Action::kHealthAccept && change.outcome == Outcome::kDone)
        uuids.insert(change.uuid);
    }
  }
  return uuids;
}

/// Passes a route's deferred response to a callback.
class DeferredReply final : public net::Responder {
 public:
  explicit DeferredReply(std::function<void(net::HttpResponse)> on_reply)
      : on_reply_(std::move(on_reply)) {}
  void Reply(const net::HttpResponse& response) override { on_reply_(response); }
  bool Stream(std::string_view) override { return false; }

 private:
  std::function<void(net::HttpResponse)> on_reply_;
};

}  // namespace

FleetSession::FleetSession(net::EventLoop& loop, Controller& controller,
                           FastSampling& fast_sampling, StoreWorker& store_worker, Setup setup)
    : controller_(controller),
      fast_sampling_(fast_sampling),
      setup_(std::move(setup)),
      accepted_losses_(UnsentAcceptances(setup_)),
      agent_run_(RandomHex(8)),
      background_(loop),
      fleet_connection_(loop, background_,
                        {[this] { return Report(); }, [this] { return Introduction(); },
                         [this](const auto& message) { OnMessage(message); }}),
      record_sender_(loop, store_worker, fleet_connection_),
      receipts_timer_(loop, [this] { SendReceipts(); }),
      store_enrolment_timer_(loop, [this] { StoreEnrolment(); }) {}

void FleetSession::LoadEnrolment() {
  if (setup_.enrolment_file.empty() || !Exists(setup_.enrolment_file)) return;
  const Result<Enrolment> loaded = api::ReadEnrolment(setup_.enrolment_file);
  if (loaded && loaded->key == enrolment_.key) return;
  const Result<> enrolled = loaded ? fleet_connection_.Connect(*loaded) : Failure(loaded.error());
  load_error_ = enrolled ? "" : MessageWithHint(enrolled.error());
  if (!enrolled) return;
  enrolment_ = *loaded;
  record_sender_.SetNodeName(enrolment_.node);
}

std::string FleetSession::ConnectionWarning() const {
  const std::string& why = load_error_.empty() ? fleet_connection_.LastError() : load_error_;
  return why.empty() ? "" : std::string(kNotConnectedPrefix) + why;
}

std::optional<RepairPermit> FleetSession::PermitForRepairs() const {
  if (IsConnected()) return repair_permit_;
  if (setup_.enrolment_file.empty() || !Exists(setup_.enrolment_file)) return std::nullopt;
  return RepairPermit{.refusal = "the node cannot reach its server"};
}

void FleetSession::OnPublished(std::shared_ptr<const Node> node) {
  node_ = std::move(node);
  if (HasUnreportedChange()) fleet_connection_.ReportSoon();
}

bool FleetSession::HasUnreportedChange() const {
  if (!fleet_connection_.IsConnected() || !node_->ready) return false;
  NodeSummary now = SummarizeNode(*node_);
  now.listen = setup_.listen;
  return !EqualIgnoringReadings(now, last_report_) ||
         reported_change_at_ != controller_.ChangedAt();
}

bool FleetSession::HasUnreportedHolders() const {
  if (!node_->ready) return false;
  NodeSummary now = SummarizeNode(*node_);
  setup_.add_holders(now, *node_);
  return !std::ranges::equal(now.gpus, last_report_.gpus, {}, &GpuSummary::holders,
                             &GpuSummary::holders);
}

std::optional<NodeSummary> FleetSession::Report() {
  if (!node_->ready) return std::nullopt;
  last_report_ = SummarizeNode(*node_);
  last_report_.listen = setup_.listen;
  setup_.add_holders(last_report_, *node_);
  last_report_.jobs = setup_.job_activities();
  if (ShowsLastChange()) reported_change_at_ = controller_.ChangedAt();
  // The agent lists even lost GPUs, so a GPU that it omits was filtered out or its loss accepted.
  for (const std::string& uuid : known_to_server_) {
    if (!FindGpu(node_->gpus, uuid)) last_report_.excluded_uuids.push_back(uuid);
  }
  known_to_server_.clear();
  for (const Gpu& gpu : node_->gpus) known_to_server_.insert(gpu.identity.uuid);
  return last_report_;
}

std::optional<HostIdentity> FleetSession::Introduction() const {
  if (!node_->ready) return std::nullopt;
  return HostIdentity{.name = node_->name,
                      .product_uuid = setup_.product_uuid,
                      .agent_run = agent_run_,
                      .gpus = PresentUuids(SummarizeNode(*node_))};
}

bool FleetSession::ShowsLastChange() const {
  return std::ranges::none_of(node_->gpus, [&](const Gpu& gpu) {
    return IsUp(gpu) && gpu.sample.read_at < controller_.ChangedAt();
  });
}

void FleetSession::OnMessage(const wire::FromServer& message) {
  if (message.welcome) {
    LogInfo("connected to the fleet as {}", enrolment_.node);
    std::vector<Gpu> expected;
    known_to_server_.clear();
    last_report_ = {};
    repair_permit_ = {};
    setup_.set_job_verdicts({});
    for (const GpuSummary& gpu : message.welcome->expected_gpus) {
      if (!accepted_losses_.contains(gpu.identity.uuid))
        expected.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
      known_to_server_.insert(gpu.identity.uuid);
    }
    setup_.expect(std::move(expected));
    SendReceiptsSoon();
    message.welcome->keeps_records ? record_sender_.Start(!node_->simulation.empty())
                                   : record_sender_.Stop();
  }
  if (message.record_ack) record_sender_.OnAck(*message.record_ack);
  if (message.drained) setup_.set_drained(*message.drained, message.drain_reason);
  for (const CardFaults& card : message.card_faults) setup_.set_card_faults(card);
  if (message.job_verdicts) setup_.set_job_verdicts(*message.job_verdicts);
  if (message.repair_permit) repair_permit_ = *message.repair_permit;
  if (message.dispatch) RunCommand(*message.dispatch);
  if (message.query) AnswerQuery(*message.query);
  if (!message.stored_receipt_ids.empty()) MarkSent(message.stored_receipt_ids);
  if (!message.certificate.empty()) UseCertificate(message.certificate);
  for (const Command& command : message.unresolved_commands)
    RejectUnlessKnown(command, {ErrorCode::kExpired, "the command never reached the node"});
}

void FleetSession::RunCommand(const wire::DispatchedCommand& dispatch) {
  if (SinceBoot() > dispatch.accept_by) {
    RejectUnlessKnown(dispatch.command, {ErrorCode::kExpired,
                                         "the command reached the node too late, and was not run"});
  } else if (!controller_.IsWorkingOn(dispatch.command.id)) {
    fleet_connection_.Send({.accepted_command_id = dispatch.command.id});
    controller_.Submit(dispatch.command, dispatch.start_by, [this](const Receipt& receipt) {
      fleet_connection_.Send({.receipts = {receipt}});
    });
  }
}

void FleetSession::RejectUnlessKnown(const Command& command, Error why) {
  if (controller_.IsWorkingOn(command.id)) return;
  controller_.Reject(command, std::move(why), [this](const Receipt& receipt) {
    fleet_connection_.Send({.receipts = {receipt}});
  });
}

net::Coroutine FleetSession::AnswerQuery(wire::NodeQuery query) {
  const wire::NodeQuery asked = std::move(query);
  const int connection = fleet_connection_.ConnectionNumber();
  if (!ShowsLastChange())
    co_await net::Until([&](net::Task go) { fast_sampling_.AwaitRound(std::move(go)); });
  // Reporting first ensures that a later listing of the fleet is not older than this answer.
  if (HasUnreportedChange() || HasUnreportedHolders()) fleet_connection_.Report();
  net::HttpResponse response = setup_.answer({.method = "GET",
                                              .path = asked.route,
                                              .query = asked.parameters,
                                              .accept = api::kRecordsType,
                                              .peer = {.is_fleet_server = true}});
  if (response.deferred) {
    response =
        co_await net::AwaitCallback<net::HttpResponse>([later = response.deferred](auto on_reply) {
          later(std::make_shared<DeferredReply>(std::move(on_reply)));
        });
  }
  // On a later connection, the request ID could belong to another query.
  if (fleet_connection_.ConnectionNumber() == connection)
    fleet_connection_.SendAnswer(asked, response.status,
                                 response.body ? *response.body : std::string_view());
}

void FleetSession::UseCertificate(const std::string& certificate) {
  Enrolment renewed = enrolment_;
  renewed.certificate = certificate;
  if (const Result<> used = fleet_connection_.SetCredentials(renewed); !used) {
    LogWarning("cannot use the renewed certificate: {}", used.error().message);
    return;
  }
  enrolment_ = renewed;
  StoreEnrolment();
}

// A failure is retried, because the server sends the certificate only once and the old one expires.
net::Coroutine FleetSession::StoreEnrolment() {
  const Result<> stored =
      co_await background_.Run([renewed = enrolment_, path = setup_.enrolment_file]() -> Result<> {
        // The node may have left its fleet or joined again in the meantime.
        if (!Exists(path) || api::ReadEnrolment(path).value_or(renewed).key != renewed.key)
          return {};
        TRY(api::WriteEnrolment(path, renewed));
        LogInfo("renewed the certificate");
        return {};
      });
  if (stored) co_return;
  LogWarning("cannot store the renewed certificate, and will try again: {}",
             MessageWithHint(stored.error()));
  store_enrolment_timer_.After(kEnrolmentRetryDelay);
}

void FleetSession::SendReceiptsSoon() {
  if (fleet_connection_.IsConnected() && !std::exchange(receipts_due_, true))
    receipts_timer_.After(kReceiptsDelay);
}

net::Coroutine FleetSession::SendReceipts() {
  receipts_due_ = false;
  auto unsent = co_await controller_.InJournal(
      [](Journal& journal) { return journal.Unsent(kMaxReceiptsAtOnce); });
  if ((unsent && unsent->empty()) || !fleet_connection_.IsConnected()) co_return;
  if (!receipts_due_) receipts_timer_.After(kReceiptsRetryDelay);
  if (!unsent) {
    LogWarning("cannot send the audit log to the server, and will try again: {}",
               MessageWithHint(unsent.error()));
    co_return;
  }
  for (Receipt& receipt : *unsent) fleet_connection_.Send({.receipts = {std::move(receipt)}});
}

net::Coroutine FleetSession::MarkSent(std::vector<std::string> ids) {
  const Result<> marked = co_await controller_.InJournal(
      [ids = std::move(ids)](Journal& journal) { return journal.MarkSent(ids); });
  if (marked) SendReceiptsSoon();
}

}  // namespace gpuward::agent
