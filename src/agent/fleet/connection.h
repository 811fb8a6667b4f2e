// The agent's end of the fleet connection. It connects to one of the fleet's servers, introduces
// the host, sends a report at each interval, and reconnects after any failure. `FleetSession`
// decides what the messages say. Use the connection on the event loop's thread only.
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
    /// Returns the node's report, or nothing if the agent has not read its GPUs yet.
    std::function<std::optional<NodeSummary>()> report;
    /// Returns the host's identity, or nothing if the agent does not know its GPUs yet.
    std::function<std::optional<HostIdentity>()> introduction;
    /// Gets each message from the server, starting with the welcome that admits the node.
    std::function<void(const wire::FromServer&)> on_message;
  };

  /// Connecting blocks, so it runs on `dial_queue`.
  FleetConnection(net::EventLoop& loop, net::BackgroundQueue& dial_queue, Handlers handlers);
  ~FleetConnection();

  /// Drops any present connection, and starts to connect with this enrolment.
  Result<> Connect(const Enrolment& enrolment);
  /// Uses the enrolment's certificate and key from the next connection on.
  Result<> SetCredentials(const Enrolment& enrolment);

  /// Drops the message if the node is not connected.
  void Send(wire::FromNode message);

  /// Sends the answer to a query, in parts if it is large. Other messages overtake those parts.
  void SendAnswer(const wire::NodeQuery& query, int status, std::string_view body);

  /// Brings the next report forward, to no sooner than 250 ms after the last report.
  void ReportSoon();
  void Report();

  /// Returns whether the node is connected and the server has admitted it.
  bool IsConnected() const { return admitted_; }
  /// Returns a number that changes with each new connection.
  int ConnectionNumber() const { return connection_number_; }
  /// Returns why the last connection or attempt failed. It is empty once the node is admitted.
  const std::string& LastError() const { return last_error_; }

 private:
  net::Coroutine Dial();
  void Receive(std::string_view bytes);
  void Introduce();
  void DropAndRetry(const std::string& why);

  net::EventLoop& loop_;
  net::BackgroundQueue& dial_queue_;
  Handlers handlers_;
  std::optional<net::TlsContext> context_;
  std::vector<net::ServerAddress> servers_;
  std::size_t next_server_ = 0;
  int enrolment_number_ = 0;
  int connection_number_ = 0;

  std::unique_ptr<net::FramedConnection> connection_;
  bool admitted_ = false;
  std::string last_error_;
  int failures_ = 0;
  std::chrono::nanoseconds report_interval_;
  std::chrono::nanoseconds reconnect_window_;
  std::chrono::nanoseconds welcomed_at_{};
  std::chrono::nanoseconds reported_at_{};
  net::Timer dial_timer_;
  net::Timer introduction_timer_;
  net::Timer report_timer_;
  net::Timer silence_timer_;
};

}  // namespace gpuward::agent
