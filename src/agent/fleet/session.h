// The node's side of what is said over the uplink: its reports, the server's commands and queries,
// and the receipts that the server does not have yet.
#pragma once

#include <set>

#include "agent/control/controller.h"
#include "agent/fleet/connection.h"
#include "agent/sampling/fast_sampling.h"

namespace gpuward::agent {

class FleetSession {
 public:
  struct Setup {
    std::string enrolment_file;
    std::string journal;
    std::string product_uuid;
    std::string listen;
    std::function<net::Response(const net::Request&)> answer;
    /// Has the agent count these among the GPUs that it should have, and publish.
    std::function<void(std::vector<Gpu>)> expect;
  };

  FleetSession(net::EventLoop& loop, Controller& controller, FastSampling& fast_sampling,
               Setup setup);

  /// Reads the enrolment, if there is one and it is new.
  void Load();

  void OnPublished(std::shared_ptr<const Node> node);
  void OnReceipt() { SendReceiptsSoon(); }

  /// For `AgentInfo`. Empty unless the node is enrolled and cannot connect.
  std::string Trouble() const;

 private:
  std::optional<NodeSummary> Report();
  std::optional<HostIdentity> Introduction() const;
  bool HasNews() const;
  bool ShowsLastChange() const;
  void OnMessage(const wire::FromServer& message);
  void Obey(const wire::DispatchedCommand& dispatch);
  void Settle(const Command& command, Error why);
  net::Coroutine Answer(wire::NodeQuery query);
  void Renew(const std::string& certificate);
  net::Coroutine StoreEnrolment();
  void SendReceiptsSoon();
  net::Coroutine SendReceipts();
  net::Coroutine MarkSent(std::vector<std::string> ids);

  Controller& controller_;
  FastSampling& fast_sampling_;
  Setup setup_;
  Enrolment enrolment_;
  std::string load_error_;
  std::shared_ptr<const Node> node_;
  NodeSummary reported_;
  std::set<std::string> known_to_server_;
  // GPUs whose loss was accepted before this agent started, and which the server may still expect.
  std::set<std::string> accepted_;
  std::string run_;
  std::chrono::nanoseconds changed_at_{};  // Of the last change that a report has shown.
  bool receipts_due_ = false;

  net::BackgroundQueue errands_;
  FleetConnection fleet_connection_;
  net::Timer receipts_;
  net::Timer store_enrolment_;
};

}  // namespace gpuward::agent
