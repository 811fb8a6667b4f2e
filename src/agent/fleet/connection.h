// Keeps a node connected to its fleet's server, and reporting.
#pragma once

#include <memory>
#include <optional>

#include "net/background_queue.h"
#include "net/framed_connection.h"
#include "net/tls/socket.h"
#include "wire/fleet/messages.h"

namespace gpuward::agent {

class FleetConnection {
 public:
  struct Handlers {
    /// None while there is nothing to say yet.
    std::function<std::optional<NodeSummary>()> report;
    /// None while it is not yet known which GPUs are there.
    std::function<std::optional<HostIdentity>()> introduction;
    /// Each message once the server has let this node in, after this class has taken its own part.
    std::function<void(const wire::FromServer&)> on_message;
  };

  /// Connections are made on `dialler`.
  FleetConnection(net::EventLoop& loop, net::BackgroundQueue& dialler, Handlers handlers);
  ~FleetConnection();

  /// Drops any connection, and makes a new one now.
  Result<> Enrol(const Enrolment& enrolment);
  /// For the next connection.
  Result<> Renew(const Enrolment& enrolment);

  /// Does nothing while there is no connection.
  void Send(wire::FromNode message);

  /// Sends the answer to a query behind all other messages, and in parts if it is large.
  void SendAnswer(const wire::NodeQuery& query, int status, std::string_view body);

  /// For news. It keeps reports a quarter of a second apart.
  void ReportSoon();
  void Report();

  bool IsConnected() const { return welcomed_; }
  /// Changes with each new connection.
  int Connection() const { return connections_; }
  /// Why it is not, once an attempt has failed.
  const std::string& Trouble() const { return trouble_; }

 private:
  net::Coroutine Dial();
  void Receive(std::string_view bytes);
  void Introduce();
  void Drop(const std::string& why);

  net::EventLoop& loop_;
  net::BackgroundQueue& dialler_;
  Handlers handlers_;
  std::optional<net::TlsContext> context_;
  std::vector<net::Endpoint> servers_;
  std::size_t next_server_ = 0;
  int enrolments_ = 0;
  int connections_ = 0;

  std::unique_ptr<net::FramedConnection> link_;
  bool welcomed_ = false;
  std::string trouble_;
  int failures_ = 0;
  std::chrono::nanoseconds interval_;
  std::chrono::nanoseconds spread_;
  std::chrono::nanoseconds welcomed_at_{};
  std::chrono::nanoseconds reported_at_{};
  net::Timer dial_;
  net::Timer introduce_;
  net::Timer report_;
  net::Timer silence_;
};

}  // namespace gpuward::agent
