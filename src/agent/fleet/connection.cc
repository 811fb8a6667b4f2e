#include "agent/fleet/connection.h"

#include <algorithm>

#include "agent/fleet/message_size.h"
#include "base/system/random.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr auto kTimeToConnect = 10s;
constexpr auto kShortestPause = 250ms;
constexpr nanoseconds kLongestBackoff = 15s;
// A connection that ends sooner counts as a failure, so that a node that is dropped again and again
// slows down.
constexpr auto kSteadyAfter = 10s;

}  // namespace

FleetConnection::FleetConnection(net::EventLoop& loop, net::BackgroundQueue& dialler,
                                 Handlers handlers)
    : loop_(loop),
      dialler_(dialler),
      handlers_(std::move(handlers)),
      interval_(10s),
      spread_(1s),
      dial_(loop, [this] { Dial(); }),
      introduce_(loop, [this] { Introduce(); }),
      report_(loop, [this] { Report(); }),
      silence_(loop, [this] {
        if (link_) Drop("the server has fallen silent");
      }) {}

FleetConnection::~FleetConnection() { Send({.leaving = true}); }

Result<> FleetConnection::Renew(const Enrolment& enrolment) {
  context_ = TRY(net::TlsContext::For(
      net::TlsContext::Client{.authorities = enrolment.authority,
                              .own = net::Credentials{enrolment.certificate, enrolment.key},
                              .protocol = std::string(wire::kLinkProtocol)}));
  return {};
}

Result<> FleetConnection::Enrol(const Enrolment& enrolment) {
  servers_ = TRY(net::ParseServers(enrolment.servers));
  TRY(Renew(enrolment));
  next_server_ = RandomPart(1s).count();
  ++enrolments_;
  link_.reset();
  welcomed_ = false;
  trouble_.clear();
  failures_ = 0;
  dial_.After(0s);
  return {};
}

net::Coroutine FleetConnection::Dial() {
  const int enrolment = enrolments_;
  std::ranges::rotate(servers_, servers_.begin() + static_cast<int>(std::exchange(next_server_, 1) %
                                                                    servers_.size()));
  Result<net::TlsSocket> socket = co_await dialler_.Run([context = *context_, servers = servers_] {
    Result<net::TlsSocket> dialled = Fail("");
    for (auto server = servers.begin(); !dialled && server != servers.end(); ++server)
      dialled =
          net::TlsSocket::Dial(context, *server, std::chrono::steady_clock::now() + kTimeToConnect);
    return dialled;
  });
  if (enrolment != enrolments_) co_return;
  if (!socket || socket->Protocol() != wire::kLinkProtocol) {
    Drop(socket ? "the server does not speak this release's protocol" : socket.error().message);
    co_return;
  }
  ++connections_;
  link_ = std::make_unique<net::FramedConnection>(
      net::TlsStream(loop_, *std::move(socket)), wire::kLargestLinkMessage,
      [this](std::string_view bytes) { Receive(bytes); },
      [this](const std::string& why) { Drop(why); });
  silence_.After(kTimeToConnect);
}

void FleetConnection::Receive(std::string_view bytes) {
  const auto message = wire::FromBytes<wire::FromServer>(bytes);
  if (!message || !message->farewell.empty()) {
    Drop(message ? "the server says: " + message->farewell : "the server's message is damaged");
    return;
  }
  if (message->welcome) {
    interval_ = std::clamp<nanoseconds>(message->welcome->interval, kShortestPause, 10min);
    spread_ = std::clamp<nanoseconds>(message->welcome->spread, 1s, 10min);
    welcomed_ = !message->welcome->wants_introduction;
    welcomed_at_ = SinceBoot();
    welcomed_ ? trouble_.clear() : Introduce();
  }
  silence_.After(wire::LongestSilence(interval_));
  if (!welcomed_) return;
  handlers_.on_message(*message);
  if (!message->welcome) return;
  Report();
  // Nodes that came together must not go on reporting together.
  report_.After(kShortestPause + RandomPart(interval_ - kShortestPause));
}

// It is repeated until the server has decided, which also keeps the link from falling silent.
void FleetConnection::Introduce() {
  if (!link_ || welcomed_) return;
  introduce_.After(kShortestPause);
  link_->Send(wire::ToBytes(
      wire::FromNode{.clock = SinceBoot(), .introduction = handlers_.introduction()}));
}

void FleetConnection::Send(wire::FromNode message) {
  if (!welcomed_) return;
  message.clock = SinceBoot();
  for (Receipt& receipt : message.receipts) receipt = FitForLink(std::move(receipt));
  link_->Send(wire::ToBytes(message));
}

void FleetConnection::SendAnswer(const wire::NodeQuery& query, int status, std::string_view body) {
  if (!welcomed_) return;
  for (wire::NodeQueryResult& result : ResultsFor(query, status, body, link_->BulkBytes())) {
    link_->SendBulk(
        wire::ToBytes(wire::FromNode{.clock = SinceBoot(), .result = std::move(result)}));
  }
}

void FleetConnection::ReportSoon() {
  if (welcomed_) report_.After(reported_at_ + kShortestPause - SinceBoot());
}

void FleetConnection::Report() {
  if (!welcomed_) return;
  reported_at_ = SinceBoot();
  report_.After(interval_);
  Send({.report = handlers_.report()});
}

// The first try falls anywhere in the time that the server has asked for. Later ones keep to the
// second half of theirs, so that no long outage has the fleet knocking faster than that.
void FleetConnection::Drop(const std::string& why) {
  if (welcomed_ && SinceBoot() - welcomed_at_ > kSteadyAfter) failures_ = 0;
  link_.reset();
  welcomed_ = false;
  trouble_ = why;
  const nanoseconds window = std::max(
      spread_, std::min<nanoseconds>(kLongestBackoff, 500ms * (1 << std::min(failures_, 8))));
  dial_.After(failures_++ == 0 ? RandomPart(window) : window / 2 + RandomPart(window / 2));
}

}  // namespace gpuward::agent
