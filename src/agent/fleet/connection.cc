#include "agent/fleet/connection.h"

#include <algorithm>

#include "agent/fleet/message_size.h"
#include "base/system/random.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto kConnectTimeout = 10s;
constexpr auto kMinReportGap = 250ms;
constexpr nanoseconds kMaxBackoff = 15s;
// A connection that lasts less than this counts as a failure, so that a node that is disconnected
// again and again backs off.
constexpr auto kStableAfter = 10s;

}  // namespace

FleetConnection::FleetConnection(net::EventLoop& loop, net::BackgroundQueue& dial_queue,
                                 Handlers handlers)
    : loop_(loop),
      dial_queue_(dial_queue),
      handlers_(std::move(handlers)),
      report_interval_(10s),
      reconnect_window_(1s),
      dial_timer_(loop, [this] { Dial(); }),
      introduction_timer_(loop, [this] { Introduce(); }),
      report_timer_(loop, [this] { Report(); }),
      silence_timer_(loop, [this] {
        if (connection_) DropAndRetry("the server has stopped sending messages");
      }) {}

FleetConnection::~FleetConnection() { Send({.stopping = true}); }

Result<> FleetConnection::SetCredentials(const Enrolment& enrolment) {
  context_ = TRY(net::TlsContext::For(net::TlsContext::ClientSettings{
      .authorities = enrolment.authority,
      .own = net::TlsCredentials{enrolment.certificate, enrolment.key},
      .protocol = std::string(wire::kFleetProtocol)}));
  return {};
}

Result<> FleetConnection::Connect(const Enrolment& enrolment) {
  servers_ = TRY(net::ParseServers(enrolment.servers));
  TRY(SetCredentials(enrolment));
  next_server_ = RandomDuration(1s).count();
  ++enrolment_number_;
  connection_.reset();
  admitted_ = false;
  last_error_.clear();
  failures_ = 0;
  dial_timer_.After(0s);
  return {};
}

net::Coroutine FleetConnection::Dial() {
  const int enrolment = enrolment_number_;
  std::ranges::rotate(servers_, servers_.begin() + static_cast<int>(std::exchange(next_server_, 1) %
                                                                    servers_.size()));
  Result<net::TlsSocket> socket =
      co_await dial_queue_.Run([context = *context_, servers = servers_] {
        Result<net::TlsSocket> dialled = Fail("");
        for (auto server = servers.begin(); !dialled && server != servers.end(); ++server)
          dialled = net::TlsSocket::Dial(context, *server,
                                         std::chrono::steady_clock::now() + kConnectTimeout);
        return dialled;
      });
  if (enrolment != enrolment_number_) co_return;
  if (!socket || socket->Protocol() != wire::kFleetProtocol) {
    DropAndRetry(socket ? "the server does not speak this release's protocol"
                        : socket.error().message);
    co_return;
  }
  ++connection_number_;
  connection_ = std::make_unique<net::FramedConnection>(
      net::TlsStream(loop_, *std::move(socket)), wire::kMaxFleetMessageBytes,
      [this](std::string_view bytes) { Receive(bytes); },
      [this](const std::string& why) { DropAndRetry(why); });
  silence_timer_.After(kConnectTimeout);
}

void FleetConnection::Receive(std::string_view bytes) {
  const auto message = wire::FromBytes<wire::FromServer>(bytes);
  if (!message || !message->disconnect_reason.empty()) {
    DropAndRetry(message ? "the server says: " + message->disconnect_reason
                         : "the server's message is damaged");
    return;
  }
  if (message->welcome) {
    report_interval_ =
        std::clamp<nanoseconds>(message->welcome->report_interval, kMinReportGap, 10min);
    reconnect_window_ = std::clamp<nanoseconds>(message->welcome->reconnect_window, 1s, 10min);
    admitted_ = !message->welcome->wants_introduction;
    welcomed_at_ = SinceBoot();
    admitted_ ? last_error_.clear() : Introduce();
  }
  silence_timer_.After(wire::SilenceTimeout(report_interval_));
  if (!admitted_) return;
  handlers_.on_message(*message);
  if (!message->welcome) return;
  Report();
  // A random first delay keeps nodes that connected together from reporting together.
  report_timer_.After(kMinReportGap + RandomDuration(report_interval_ - kMinReportGap));
}

// The introduction is repeated until the server decides, so the connection never looks silent.
void FleetConnection::Introduce() {
  if (!connection_ || admitted_) return;
  introduction_timer_.After(kMinReportGap);
  connection_->Send(wire::ToBytes(
      wire::FromNode{.sent_at = SinceBoot(), .introduction = handlers_.introduction()}));
}

void FleetConnection::Send(wire::FromNode message) {
  if (!admitted_) return;
  message.sent_at = SinceBoot();
  for (Receipt& receipt : message.receipts) receipt = ShrinkIfTooLarge(std::move(receipt));
  connection_->Send(wire::ToBytes(message));
}

void FleetConnection::SendAnswer(const wire::NodeQuery& query, int status, std::string_view body) {
  if (!admitted_) return;
  for (wire::NodeQueryResult& result : SplitAnswer(query, status, body, connection_->BulkBytes())) {
    connection_->SendBulk(
        wire::ToBytes(wire::FromNode{.sent_at = SinceBoot(), .result = std::move(result)}));
  }
}

void FleetConnection::ReportSoon() {
  if (admitted_) report_timer_.After(reported_at_ + kMinReportGap - SinceBoot());
}

void FleetConnection::Report() {
  if (!admitted_) return;
  reported_at_ = SinceBoot();
  report_timer_.After(report_interval_);
  Send({.report = handlers_.report()});
}

// The first attempt falls anywhere in the server's reconnect window. Each later attempt waits at
// least half its own window, which bounds the fleet's rate of attempts during a long outage.
void FleetConnection::DropAndRetry(const std::string& why) {
  if (admitted_ && SinceBoot() - welcomed_at_ > kStableAfter) failures_ = 0;
  connection_.reset();
  admitted_ = false;
  last_error_ = why;
  const nanoseconds window = std::max(
      reconnect_window_, std::min<nanoseconds>(kMaxBackoff, 500ms * (1 << std::min(failures_, 8))));
  dial_timer_.After(failures_++ == 0 ? RandomDuration(window)
                                     : window / 2 + RandomDuration(window / 2));
}

}  // namespace gpuward::agent
