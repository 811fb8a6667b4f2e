// The state of one fleet connection. Only the source files of `NodeConnections` include this file.
#pragma once

#include "base/time/rate_limiter.h"
#include "net/framed_connection.h"
#include "server/nodes/connections.h"

namespace gpuward::server {

struct NodeConnections::Session {
  using Time = std::chrono::nanoseconds;  // The time since the server's or the node's boot.

  struct PendingCommand {
    Command command;
    std::function<void(Receipt)> done;
    Time receipt_deadline;
    bool accepted = false;  // The node has said that it has the command.
    TimerHandle timeout = {};
  };
  struct PendingQuery {
    QueryCallback done;
    TimerHandle timeout = {};
    std::string body = {};  // The parts of the answer that have arrived.
  };

  void Send(const wire::FromServer& message) const { connection->Send(wire::ToBytes(message)); }

  /// Estimates what the node's clock shows at the server's time `now`. The estimate is never ahead
  /// of that clock: a message's delay only sets it back, and it allows for a drift of 0.1%.
  Time NodeClockAt(Time now) const { return node_clock + (now - heard_at) * 999 / 1000; }

  std::string name;
  net::PeerIdentity peer;
  std::string address;
  std::unique_ptr<net::FramedConnection> connection = {};
  bool admitted = false;
  std::optional<HostIdentity> host = {};  // Empty until the first introduction or report.
  // The newest report that arrived before admission, and the node's time at that report.
  std::optional<std::pair<NodeSummary, Time>> early_report = {};
  // The GPUs of another host that had been admitted in the node's place, with a copy of the node's
  // enrolment. The node does not have these GPUs.
  std::vector<std::string> foreign_gpus = {};
  std::int64_t number = 0;  // Becomes `NodeStatus::session`. It is 0 until the first report.
  Time heard_at{};
  // When the first query after `heard_at` was sent, and whether a liveness check has followed it.
  std::optional<Time> unanswered_since = {};
  bool is_checking_liveness = false;
  Time node_clock{};  // The estimate of the node's clock at `heard_at`.
  RateLimiter message_limiter{400, 100};
  // How many replies the server has asked for. They do not count against `message_limiter`.
  std::size_t expected_replies = 0;
  RateLimiter unrequested_receipt_limiter{256, 80};
  Time next_renewal_attempt{};
  bool is_storing_records = false;
  std::optional<std::string> told_drain_reason;  // The drain that the node was last told of.
  std::map<std::string, CardFaults> told_card_faults = {};  // The key is the UUID.
  std::vector<JobVerdict> told_job_verdicts = {};
  RepairPermit told_repair_permit = {};
  std::map<std::string, PendingCommand> commands = {};
  std::map<std::int64_t, PendingQuery> queries = {};
};

}  // namespace gpuward::server
