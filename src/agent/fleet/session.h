// What the agent does as a member of a fleet. It builds the node's reports, runs the server's
// commands, answers the server's queries, sends the receipts and records that the server does not
// have yet, and stores renewed certificates. `FleetConnection` carries the messages. Use the
// session on the event loop's thread only.
#pragma once

#include <set>

#include "agent/control/controller.h"
#include "agent/fleet/connection.h"
#include "agent/fleet/record_sender.h"
#include "agent/sampling/fast_sampling.h"

namespace gpuward::agent {

class FleetSession {
 public:
  struct Setup {
    std::string enrolment_file;
    std::string journal;       ///< The path of the audit log's database.
    std::string product_uuid;  ///< The firmware's UUID for this machine. It may be empty.
    std::string listen;        ///< The address at which Prometheus can scrape this agent.
    /// Answers a query from the server with the agent's own HTTP routes.
    std::function<net::HttpResponse(const net::HttpRequest&)> answer;
    /// Makes the agent add these GPUs to the GPUs that it expects, and publish a new `Node`.
    std::function<void(std::vector<Gpu>)> expect;
    /// Tells the agent whether the server has the node marked as drained, and why.
    std::function<void(bool, const std::string&)> set_drained;
    /// Fills in who holds each GPU in the summary of this `Node`.
    std::function<void(NodeSummary&, const Node&)> add_holders;
    /// Tells the agent which faults one of its cards has had elsewhere.
    std::function<void(const CardFaults&)> set_card_faults;
    /// Returns what the running jobs' GPUs have been doing.
    std::function<std::vector<JobActivity>()> job_activities;
    /// Tells the agent what the server has concluded about the jobs that also run elsewhere.
    std::function<void(std::vector<JobVerdict>)> set_job_verdicts;
  };

  FleetSession(net::EventLoop& loop, Controller& controller, FastSampling& fast_sampling,
               StoreWorker& store_worker, Setup setup);

  /// Reads the enrolment file, if there is one, and connects if the file holds a new key.
  void LoadEnrolment();

  void OnPublished(std::shared_ptr<const Node> node);
  /// Call this when a receipt has been added to the journal.
  void OnReceipt() { SendReceiptsSoon(); }

  bool IsConnected() const { return fleet_connection_.IsConnected(); }
  RecordSender& Records() { return record_sender_; }

  /// Returns the answer of the fleet's breaker, or nothing if the node belongs to no fleet.
  std::optional<RepairPermit> PermitForRepairs() const;

  /// Returns the warning that an enrolled node cannot connect, or else an empty string.
  std::string ConnectionWarning() const;

 private:
  std::optional<NodeSummary> Report();
  std::optional<HostIdentity> Introduction() const;
  bool HasUnreportedChange() const;
  /// Processes can come and go in every round, so this alone never causes an early report.
  bool HasUnreportedHolders() const;
  /// Returns whether every working GPU has been read since the last command changed a setting.
  bool ShowsLastChange() const;
  void OnMessage(const wire::FromServer& message);
  void RunCommand(const wire::DispatchedCommand& dispatch);
  /// Sends the command's receipt from the journal, or records and sends a refusal if it has none.
  void RejectUnlessKnown(const Command& command, Error why);
  net::Coroutine AnswerQuery(wire::NodeQuery query);
  void UseCertificate(const std::string& certificate);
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
  NodeSummary last_report_;
  RepairPermit repair_permit_;
  std::set<std::string> known_to_server_;  // The UUIDs of the GPUs that the server expects.
  // GPUs whose loss was accepted before this agent started, and which the server may still expect.
  std::set<std::string> accepted_losses_;
  std::string agent_run_;
  // When a command last changed a setting, counting only the changes that a report has shown.
  std::chrono::nanoseconds reported_change_at_{};
  bool receipts_due_ = false;

  net::BackgroundQueue background_;
  FleetConnection fleet_connection_;
  RecordSender record_sender_;
  net::Timer receipts_timer_;
  net::Timer store_enrolment_timer_;
};

}  // namespace gpuward::agent
