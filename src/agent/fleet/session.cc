#include "agent/fleet/session.h"

#include <algorithm>

#include "api/enrolment.h"
#include "base/log.h"
#include "base/system/random.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// Far below what the server takes for a flood.
constexpr auto kReceiptsPause = 250ms;
constexpr std::int64_t kReceiptsAtOnce = 16;
constexpr auto kReceiptsRetry = 10s;
constexpr auto kEnrolmentRetry = 10s;

/// The GPUs of each `health accept` that no server has confirmed. It blocks.
std::set<std::string> UnsentAcceptances(const FleetSession::Setup& setup) {
  std::set<std::string> uuids;
  if (setup.enrolment_file.empty() || !Exists(setup.enrolment_file)) return uuids;
  const auto unsent = Journal(setup.journal).Unsent(Journal::kMaxEntries);
  for (const Receipt& receipt : unsent ? *unsent : std::span<const Receipt>()) {
    for (const Change& change : receipt.changes) {
      if (change.action == Action::kHealthAccept && change.outcome == Outcome::kDone)
        uuids.insert(change.uuid);
    }
  }
  return uuids;
}

/// Takes a route's deferred answer.
class Catcher final : public net::Exchange {
 public:
  explicit Catcher(std::function<void(net::Response)> take) : take_(std::move(take)) {}
  void Reply(const net::Response& response) override { take_(response); }
  bool Stream(std::string_view) override { return false; }

 private:
  std::function<void(net::Response)> take_;
};

}  // namespace

FleetSession::FleetSession(net::EventLoop& loop, Controller& controller,
                           FastSampling& fast_sampling, Setup setup)
    : controller_(controller),
      fast_sampling_(fast_sampling),
      setup_(std::move(setup)),
      accepted_(UnsentAcceptances(setup_)),
      run_(RandomHex(8)),
      errands_(loop),
      fleet_connection_(loop, errands_,
                        {[this] { return Report(); }, [this] { return Introduction(); },
                         [this](const auto& message) { OnMessage(message); }}),
      receipts_(loop, [this] { SendReceipts(); }),
      store_enrolment_(loop, [this] { StoreEnrolment(); }) {}

void FleetSession::Load() {
  if (setup_.enrolment_file.empty() || !Exists(setup_.enrolment_file)) return;
  const Result<Enrolment> loaded = api::ReadEnrolment(setup_.enrolment_file);
  if (loaded && loaded->key == enrolment_.key) return;
  const Result<> enrolled = loaded ? fleet_connection_.Enrol(*loaded) : Failure(loaded.error());
  load_error_ = enrolled ? "" : OneLine(enrolled.error());
  if (enrolled) enrolment_ = *loaded;
}

std::string FleetSession::Trouble() const {
  const std::string& why = load_error_.empty() ? fleet_connection_.Trouble() : load_error_;
  return why.empty() ? "" : std::string(kNotConnected) + why;
}

void FleetSession::OnPublished(std::shared_ptr<const Node> node) {
  node_ = std::move(node);
  if (HasNews()) fleet_connection_.ReportSoon();
}

bool FleetSession::HasNews() const {
  if (!fleet_connection_.IsConnected() || !node_->ready) return false;
  NodeSummary now = SummarizeNode(*node_);
  now.listen = setup_.listen;
  return !SameButForReadings(now, reported_) || changed_at_ != controller_.ChangedAt();
}

std::optional<NodeSummary> FleetSession::Report() {
  if (!node_->ready) return std::nullopt;
  reported_ = SummarizeNode(*node_);
  reported_.listen = setup_.listen;
  if (ShowsLastChange()) changed_at_ = controller_.ChangedAt();
  // The agent lists every GPU that it expects, unless it has been told not to.
  for (const std::string& uuid : known_to_server_) {
    if (!FindGpu(node_->gpus, uuid)) reported_.dismissed.push_back(uuid);
  }
  known_to_server_.clear();
  for (const Gpu& gpu : node_->gpus) known_to_server_.insert(gpu.identity.uuid);
  return reported_;
}

std::optional<HostIdentity> FleetSession::Introduction() const {
  if (!node_->ready) return std::nullopt;
  return HostIdentity{.name = node_->name,
                      .product_uuid = setup_.product_uuid,
                      .agent_run = run_,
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
    reported_ = {};
    for (const GpuSummary& gpu : message.welcome->expected) {
      if (!accepted_.contains(gpu.identity.uuid))
        expected.push_back({.vendor = gpu.vendor, .identity = gpu.identity});
      known_to_server_.insert(gpu.identity.uuid);
    }
    setup_.expect(std::move(expected));
    SendReceiptsSoon();
  }
  if (message.dispatch) Obey(*message.dispatch);
  if (message.query) Answer(*message.query);
  if (!message.stored.empty()) MarkSent(message.stored);
  if (!message.certificate.empty()) Renew(message.certificate);
  for (const Command& command : message.inquiries)
    Settle(command, {ErrorCode::kExpired, "it never reached the node"});
}

void FleetSession::Obey(const wire::DispatchedCommand& dispatch) {
  if (SinceBoot() > dispatch.take_by) {
    Settle(dispatch.command,
           {ErrorCode::kExpired, "it reached the node too late, and was not run"});
  } else if (!controller_.IsWorkingOn(dispatch.command.id)) {
    fleet_connection_.Send({.taken = dispatch.command.id});
    controller_.Submit(dispatch.command, dispatch.start_by, [this](const Receipt& receipt) {
      fleet_connection_.Send({.receipts = {receipt}});
    });
  }
}

void FleetSession::Settle(const Command& command, Error why) {
  if (controller_.IsWorkingOn(command.id)) return;
  controller_.Reject(command, std::move(why), [this](const Receipt& receipt) {
    fleet_connection_.Send({.receipts = {receipt}});
  });
}

net::Coroutine FleetSession::Answer(wire::NodeQuery query) {
  const wire::NodeQuery asked = std::move(query);
  const int connection = fleet_connection_.Connection();
  if (!ShowsLastChange())
    co_await net::Until([&](net::Task go) { fast_sampling_.AwaitRound(std::move(go)); });
  if (HasNews())
    fleet_connection_.Report();  // So that no later listing of the fleet is older than this answer.
  net::Response response = setup_.answer({.method = "GET",
                                          .path = asked.route,
                                          .query = asked.parameters,
                                          .accept = api::kRecordsType,
                                          .peer = {.is_server = true}});
  if (response.later) {
    response = co_await net::AwaitCallback<net::Response>(
        [later = response.later](auto take) { later(std::make_shared<Catcher>(std::move(take))); });
  }
  // On a later connection the ticket could be that of another query.
  if (fleet_connection_.Connection() == connection)
    fleet_connection_.SendAnswer(asked, response.status,
                                 response.body ? *response.body : std::string_view());
}

void FleetSession::Renew(const std::string& certificate) {
  Enrolment renewed = enrolment_;
  renewed.certificate = certificate;
  if (const Result<> used = fleet_connection_.Renew(renewed); !used) {
    LogWarning("the new certificate is of no use: {}", used.error().message);
    return;
  }
  enrolment_ = renewed;
  StoreEnrolment();
}

// The server does not send the certificate again, and the stored one will expire.
net::Coroutine FleetSession::StoreEnrolment() {
  const Result<> stored =
      co_await errands_.Run([renewed = enrolment_, path = setup_.enrolment_file]() -> Result<> {
        // The node may have left its fleet or joined anew meanwhile.
        if (!Exists(path) || api::ReadEnrolment(path).value_or(renewed).key != renewed.key)
          return {};
        TRY(api::WriteEnrolment(path, renewed));
        LogInfo("renewed the certificate");
        return {};
      });
  if (stored) co_return;
  LogWarning("cannot store the renewed certificate, and will try again: {}",
             OneLine(stored.error()));
  store_enrolment_.After(kEnrolmentRetry);
}

void FleetSession::SendReceiptsSoon() {
  if (fleet_connection_.IsConnected() && !std::exchange(receipts_due_, true))
    receipts_.After(kReceiptsPause);
}

net::Coroutine FleetSession::SendReceipts() {
  receipts_due_ = false;
  auto unsent = co_await controller_.InJournal(
      [](Journal& journal) { return journal.Unsent(kReceiptsAtOnce); });
  if ((unsent && unsent->empty()) || !fleet_connection_.IsConnected()) co_return;
  if (!receipts_due_) receipts_.After(kReceiptsRetry);
  if (!unsent) {
    LogWarning("cannot send the audit log to the server, and will try again: {}",
               OneLine(unsent.error()));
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
