#include "net/http/server.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <list>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/system/unix_socket.h"
#include "net/tcp.h"

namespace gpuward::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr auto kSweepPeriod = 500ms;
constexpr auto kLingerTimeout = 1s;
constexpr auto kPauseAfterFailedAccept = 100ms;

std::string_view View(boost::beast::string_view text) { return {text.data(), text.size()}; }

std::string_view Date() {
  static std::time_t formatted = 0;
  static std::array<char, 32> text;
  if (const std::time_t now = std::time(nullptr); now != formatted) {
    std::tm parts{};
    std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
    formatted = now;
  }
  return text.data();
}

int FamilyOf(int socket) {
  int family = AF_UNSPEC;
  socklen_t size = sizeof family;
  getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family;
}

}  // namespace

class HttpServer::ClientConnection : public std::enable_shared_from_this<ClientConnection> {
 public:
  ClientConnection(std::unique_ptr<net::Stream> stream, HttpPeer peer, const HttpHandlers& handlers)
      : stream_(std::move(stream)), handlers_(handlers), peer_(std::move(peer)) {
    Enter(Phase::kReceiving, kRequestTimeout);
  }

  void Read() {
    stream_->Read(block_, [self = shared_from_this()](std::size_t size) { self->OnRead(size); });
  }

  void Close() { stream_->Close(); }

  void CloseIfLate(Clock::time_point now) {
    if (now < deadline_) return;
    if (phase_ == Phase::kReceiving && received_ > 0) {
      const HttpResponse response = handlers_.refuse(
          408, "request_timeout",
          fmt::format("the request did not arrive within {} s", kRequestTimeout.count()));
      Prepare(response, false, true);
      head_ += *body_;
      stream_->Write(head_, {}, [self = shared_from_this()](std::size_t) {});
    }
    Close();
  }

  Clock::time_point IdleSince() const { return entered_; }

 private:
  enum class Phase { kIdle, kReceiving, kSending, kStreaming, kLingering };

  class DeferredResponder final : public Responder {
   public:
    DeferredResponder(std::shared_ptr<ClientConnection> connection, bool keep_alive, bool with_body)
        : connection_(std::move(connection)), keep_alive_(keep_alive), with_body_(with_body) {}
    ~DeferredResponder() override { connection_->EndStream(); }

    void Reply(const HttpResponse& response) override {
      if (!connection_->stream_->IsOpen()) return;
      if (response.body || !with_body_) {
        connection_->Send(response, keep_alive_, with_body_);
      } else {
        connection_->OpenStream(response);
      }
    }

    bool Stream(std::string_view bytes) override { return connection_->Stream(bytes); }

   private:
    std::shared_ptr<ClientConnection> connection_;
    bool keep_alive_;
    bool with_body_;
  };

  void Enter(Phase phase, Clock::duration allowed) {
    phase_ = phase;
    entered_ = Clock::now();
    deadline_ = entered_ + allowed;
  }

  void OnRead(std::size_t size) {
    if (size == 0 && phase_ == Phase::kStreaming) Close();
    if (size == 0 || !stream_->IsOpen()) return;
    if (phase_ == Phase::kLingering || phase_ == Phase::kStreaming) {
      Read();
      return;
    }
    unparsed_.append(block_.data(), size);
    Parse();
  }

  void Parse() {
    if (phase_ == Phase::kIdle) Enter(Phase::kReceiving, kRequestTimeout);
    if (!parser_) {
      parser_.emplace();
      parser_->header_limit(kMaxHeaderBytes);
      parser_->body_limit(kMaxBodyBytes);
      consumed_ = 0;
    }
    error_code error;
    while (!error && !unparsed_.empty() && !parser_->is_done()) {
      const bool in_header = !parser_->is_header_done();
      const std::size_t used = parser_->put(asio::buffer(unparsed_), error);
      unparsed_.erase(0, used);
      consumed_ += used;
      if (in_header && consumed_ > kMaxHeaderBytes) error = http::error::header_limit;
    }
    received_ = consumed_ + unparsed_.size();

    // Beast's limits count neither the bytes that it has not consumed yet nor the framing of
    // chunks.
    if (error == http::error::need_more || (!error && !parser_->is_done())) {
      const bool in_header = !parser_->is_header_done();
      if (received_ <= kMaxHeaderBytes + (in_header ? 0 : 2 * kMaxBodyBytes)) {
        Read();
        return;
      }
      error = in_header ? http::error::header_limit : http::error::body_limit;
    }
    error ? Reject(error) : Answer(parser_->get());
  }

  void Answer(const http::request<http::string_body>& message) {
    const std::size_t hosts = message.count(http::field::host);
    if (hosts > 1 || (hosts == 0 && message.version() > 10)) {
      Send(handlers_.refuse(400, "malformed_request", "exactly one Host header is needed"), false);
      return;
    }
    const std::string_view target = View(message.target());
    const std::size_t mark = std::min(target.find('?'), target.size());
    const bool head = message.method() == http::verb::head;
    const HttpRequest request{.method = head ? "GET" : View(message.method_string()),
                              .path = target.substr(0, mark),
                              .query = target.substr(std::min(mark + 1, target.size())),
                              .host = View(message[http::field::host]),
                              .accept = View(message[http::field::accept]),
                              .accept_encoding = View(message[http::field::accept_encoding]),
                              .last_event_id = View(message["Last-Event-ID"]),
                              .authorization = View(message[http::field::authorization]),
                              .body = message.body(),
                              .peer = peer_};
    const HttpResponse response = handlers_.answer(request);
    if (response.deferred) {
      Enter(Phase::kSending, kResponseTimeout + response.extra_time);
      entered_ += response.extra_time;  // The client is waiting for us, and is not idle.
      response.deferred(
          std::make_shared<DeferredResponder>(shared_from_this(), message.keep_alive(), !head));
    } else {
      Send(response, message.keep_alive(), !head);
    }
  }

  void Reject(error_code error) {
    const auto limit = [](std::string_view part, std::size_t bytes) {
      return fmt::format("a request's {} may have at most {} bytes", part, bytes);
    };
    if (error == http::error::header_limit) {
      Send(handlers_.refuse(431, "header_too_large", limit("line and headers", kMaxHeaderBytes)),
           false);
    } else if (error == http::error::body_limit) {
      Send(handlers_.refuse(413, "body_too_large", limit("body", kMaxBodyBytes)), false);
    } else {
      Send(handlers_.refuse(400, "malformed_request", error.message()), false);
    }
  }

  void Prepare(const HttpResponse& response, bool keep_alive, bool with_body) {
    head_ = fmt::format(
        "HTTP/1.1 {} {}\r\nDate: {}\r\nContent-Type: {}\r\n{}"
        "X-Content-Type-Options: nosniff\r\nCross-Origin-Resource-Policy: "
        "same-origin\r\nConnection: {}\r\n{}\r\n",
        response.status, View(http::obsolete_reason(http::int_to_status(response.status))), Date(),
        response.content_type,
        response.body ? fmt::format("Content-Length: {}\r\n", response.body->size()) : "",
        keep_alive ? "keep-alive" : "close", response.headers);
    body_ = response.body;
    unsent_ = {head_, with_body && body_ ? *body_ : std::string_view()};
    keep_alive_ = keep_alive;
  }

  void Send(const HttpResponse& response, bool keep_alive, bool with_body = true) {
    Prepare(response, keep_alive, with_body);
    parser_.reset();
    Enter(Phase::kSending, kResponseTimeout);
    Write();
  }

  void OpenStream(const HttpResponse& response) {
    Prepare(response, false, false);
    Enter(Phase::kStreaming, std::chrono::years(1));
    Read();  // This read only detects that the client has disconnected.
    Write();
  }

  bool Stream(std::string_view bytes) {
    if (phase_ != Phase::kStreaming) return false;
    if (backlog_.size() + bytes.size() > kMaxBacklogBytes) Close();
    if (!stream_->IsOpen()) return false;
    entered_ = Clock::now();
    backlog_ += bytes;
    if (AllSent()) WriteBacklog();
    return true;
  }

  void EndStream() {
    if (phase_ != Phase::kStreaming) return;
    stream_ends_ = true;
    deadline_ = Clock::now() + kResponseTimeout;
    if (AllSent()) Close();
  }

  void WriteBacklog() {
    if (backlog_.empty() && stream_ends_) Close();
    if (backlog_.empty()) return;
    head_ = std::exchange(backlog_, {});
    unsent_[0] = head_;
    Write();
  }

  void Write() {
    stream_->Write(unsent_[0], unsent_[1], [self = shared_from_this()](std::size_t size) {
      if (size > 0 && self->stream_->IsOpen()) self->OnWritten(size);
    });
  }

  bool AllSent() const { return unsent_[0].empty() && unsent_[1].empty(); }

  void OnWritten(std::size_t size) {
    const std::size_t from_head = std::min(size, unsent_[0].size());
    unsent_[0].remove_prefix(from_head);
    unsent_[1].remove_prefix(size - from_head);
    if (!AllSent()) {
      Write();
      return;
    }
    body_.reset();
    if (phase_ == Phase::kStreaming) {
      WriteBacklog();
      return;
    }
    if (keep_alive_) {
      Enter(Phase::kIdle, kIdleTimeout);
      unparsed_.empty() ? Read() : Parse();
      return;
    }
    // Closing with bytes unread would reset the connection, and the response could be lost.
    stream_->FinishWriting();
    Enter(Phase::kLingering, kLingerTimeout);
    Read();
  }

  std::unique_ptr<net::Stream> stream_;
  const HttpHandlers& handlers_;
  HttpPeer peer_;
  Phase phase_ = Phase::kReceiving;
  Clock::time_point entered_;
  Clock::time_point deadline_;

  std::array<char, 2048> block_{};
  std::string unparsed_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::size_t consumed_ = 0;
  std::size_t received_ = 0;

  std::string head_;
  std::string backlog_;
  bool stream_ends_ = false;
  std::shared_ptr<const std::string> body_;
  std::array<std::string_view, 2> unsent_;
  bool keep_alive_ = false;
};

/// Accepts connections and enforces their timeouts. It does not own them: a connection lives for as
/// long as it has a pending read, a pending write or a deferred response.
class HttpServer::Listener : public std::enable_shared_from_this<Listener> {
 public:
  Listener(EventLoop& loop, Fd socket, HttpHandlers handlers)
      : loop_(loop),
        family_(FamilyOf(socket.Get())),
        socket_(loop.Context()),
        handlers_(std::move(handlers)),
        sweep_(loop, [this] { Sweep(); }),
        resume_(loop, [this] { AwaitClient(); }) {
    if (socket) socket_.assign(socket.Release());
  }

  void AwaitClient() {
    if (!socket_.is_open()) return;
    socket_.async_wait(asio::posix::descriptor_base::wait_read,
                       [weak = weak_from_this()](error_code error) {
                         if (const auto self = weak.lock(); self && !error) self->Accept();
                       });
  }

  void Serve(std::unique_ptr<Stream> stream, HttpPeer peer) {
    if (connections_.empty()) sweep_.After(kSweepPeriod);
    if (connections_.size() >= kMaxConnections) ForgetEnded();
    if (connections_.size() >= kMaxConnections) CloseLongestIdle();
    const auto connection =
        std::make_shared<ClientConnection>(std::move(stream), std::move(peer), handlers_);
    connections_.push_back(connection);
    connection->Read();
    handlers_.on_connect();
  }

  void CloseAll() {
    for (const auto& weak : connections_) {
      if (const auto connection = weak.lock()) connection->Close();
    }
  }

 private:
  void Accept() {
    const int socket =
        accept4(socket_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
      CloseLongestIdle();  // The process is out of descriptors or memory.
      resume_.After(kPauseAfterFailedAccept);
      return;
    }
    if (socket >= 0) {
      Serve(PlainStream(loop_, family_, Fd(socket)),
            family_ == AF_UNIX
                ? HttpPeer{.local = true, .uid = PeerUser(socket), .groups = PeerGroups(socket)}
                : HttpPeer{PeerIsLoopback(socket), OwnEndIsLoopback(socket)});
    }
    AwaitClient();
  }

  void ForgetEnded() {
    connections_.remove_if([](const auto& weak) { return weak.expired(); });
  }

  void CloseLongestIdle() {
    ForgetEnded();
    const auto longest_idle = std::ranges::min_element(
        connections_, {}, [](const auto& weak) { return weak.lock()->IdleSince(); });
    if (longest_idle == connections_.end()) return;
    longest_idle->lock()->Close();
    connections_.erase(longest_idle);
  }

  void Sweep() {
    ForgetEnded();
    const auto now = Clock::now();
    for (const auto& weak : connections_) weak.lock()->CloseIfLate(now);
    if (!connections_.empty()) sweep_.After(kSweepPeriod);
  }

  EventLoop& loop_;
  int family_;
  asio::posix::stream_descriptor socket_;
  HttpHandlers handlers_;
  Timer sweep_;
  Timer resume_;
  std::list<std::weak_ptr<ClientConnection>> connections_;
};

HttpServer::HttpServer(EventLoop& loop, Fd listener, HttpHandlers handlers)
    : listener_(std::make_shared<Listener>(loop, std::move(listener), std::move(handlers))) {
  listener_->AwaitClient();
}

HttpServer::~HttpServer() { listener_->CloseAll(); }

void HttpServer::Serve(std::unique_ptr<Stream> stream, HttpPeer peer) {
  listener_->Serve(std::move(stream), std::move(peer));
}

}  // namespace gpuward::net
