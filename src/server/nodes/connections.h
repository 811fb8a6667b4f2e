// The fleet connections of the nodes that are connected to this replica. This class reads their
// reports, sends them commands and queries, and closes the connections that misbehave or go silent.
//
// A connection can speak only for the node that its certificate names, and bad input closes only
// that connection. A new connection is a candidate until admission.cc has decided that its host is
// the real node, and not a copy of the node.
//
// Use it on the event loop's thread only. It reaches clocks, timers and the database only through
// its `ConnectionEnvironment`.
#pragma once

#include <map>
#include <memory>

#include "server/nodes/environment.h"

namespace gpuward::server {

/// A node does not run a command that reaches it more than this long after the client's request.
inline constexpr std::chrono::seconds kAcceptTimeout{5};
/// The time that an answer gets for its way back, on top of the request's own timeout.
inline constexpr std::chrono::seconds kReplyTransitTime{1};
inline constexpr std::chrono::seconds kQueryTimeout{8};
/// A query fails sooner if its node has sent nothing at all for this long since it was first asked.
inline constexpr std::chrono::seconds kSilentNodeTimeout{5};

struct ConnectionSettings {
  std::chrono::nanoseconds report_interval;
  std::chrono::seconds certificate_life;
};

class NodeConnections {
 public:
  static constexpr std::size_t kMaxGpus = 256;  ///< For each node, counting its lost GPUs.

  NodeConnections(NodeRegistry& registry, ConnectionEnvironment& environment,
                  ConnectionSettings settings);
  ~NodeConnections();

  /// Takes over a new connection that has chosen the fleet protocol. `peer` is empty if the client
  /// presented no certificate.
  net::Coroutine Accept(std::optional<net::PeerIdentity> peer, std::string address,
                        std::unique_ptr<net::Stream> stream);

  /// Disconnects the node if the registry shows that it lost its key or connected somewhere else.
  /// Otherwise it tells the node if it has been drained or resumed.
  void OnNodeChanged(const std::string& name);

  /// Sends a command that is already in the server's audit log, and that was requested `age` ago.
  /// `done` gets the node's receipt once that receipt is stored, or else a receipt that says why
  /// the node sent none.
  void Dispatch(const std::string& name, const Command& command, std::chrono::nanoseconds age,
                std::function<void(Receipt)> done);

  /// Sends a query. `done` gets the node's whole answer, or else a 502 or 504 response.
  void Ask(const std::string& name, wire::NodeQuery query, QueryCallback done);

  /// Tells a node about a card's faults, unless it is not connected here or has been told already.
  void TellCardFaults(const std::string& name, const CardFaults& card);

  /// Tells each node that is connected here its verdicts, if they have changed. The key is the
  /// node.
  void TellJobVerdicts(const std::map<std::string, std::vector<JobVerdict>>& verdicts);

  /// Tells each node that is connected here its permit, if that has changed. The key is the node,
  /// and a node that is left out may start no repair.
  void TellRepairPermits(const std::map<std::string, RepairPermit>& permits);

 private:
  struct Session;
  /// The sessions that are not admitted yet, by node name. A node's oldest session comes first.
  using Candidates = std::multimap<std::string, std::shared_ptr<Session>>;
  /// An agent of any release answers this query without reading its disk.
  static constexpr std::string_view kLivenessRoute = "/healthz";
  enum class Notify : bool { kNo, kYes };

  bool IsAdmitted(const std::string& name) const { return sessions_.contains(name); }
  static Result<> CheckSizes(std::size_t gpus, std::size_t longest_string);
  static Result<> CheckReport(const NodeSummary& report);

  // These methods are in admission.cc.
  Result<> HandleCandidateMessage(Session& session, const wire::FromNode& message);
  Result<> CheckCandidate(const Session& candidate);
  net::Coroutine ChallengeHolder(std::weak_ptr<Session> waiting);
  /// Returns the holder: the host that is connected as the node, here or at a running replica.
  std::optional<HostIdentity> HolderOf(const std::string& name) const;
  /// Returns whether the holder answers a query within a few seconds.
  net::AwaitCallback<bool> HolderAnswers(const std::string& name);
  Result<> Admit(Session& candidate);
  Failure RefuseHost(const Session& candidate, const HostIdentity& owner);
  net::Coroutine RecordRefusal(std::string name, std::string key, HostIdentity host);
  void SendWelcome(Session& session) const;
  Candidates::iterator FindCandidate(const Session& candidate);

  void Receive(Session& session, std::string_view bytes);
  // An error from any of these three methods is a reason to close the connection.
  Result<> HandleMessage(Session& session, wire::FromNode message);
  static Result<> HandleQueryResult(Session& session, wire::NodeQueryResult result);
  Result<> HandleReport(Session& session, NodeSummary report, std::chrono::nanoseconds age);
  net::Coroutine StoreReceipts(std::string name, std::vector<Receipt> receipts);
  void StoreRecords(Session& session, wire::RecordBatch batch);
  net::Coroutine RenewCertificate(Session& session);
  void TimeOutCommandAfter(Session& session, const std::string& id, std::chrono::nanoseconds delay);
  /// Looks at a query each second until it is answered, and fails it once it is overdue.
  void WatchQuery(Session& session, std::int64_t id, std::chrono::nanoseconds asked_at);
  /// Destroys the session, and fails its pending commands and queries. `notify` says whether the
  /// node is sent the reason first.
  void Close(const Session& closing, std::string reason, Notify notify);
  void CloseSilentSessions();
  net::Coroutine AskAboutOpenCommands();

  NodeRegistry& registry_;
  ConnectionEnvironment& environment_;
  ConnectionSettings settings_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;  // The admitted ones, by node name.
  Candidates candidates_;
  std::map<std::int64_t, TimerHandle> challenge_timers_;
  std::map<std::string, std::size_t> receipts_being_stored_;  // A count for each node.
  // When each command, by node and ID, was first seen in the database without an outcome.
  std::map<std::pair<std::string, std::string>, std::chrono::nanoseconds> open_since_;
  std::int64_t last_request_id_ = 0;
  std::string last_store_error_;
  TimerHandle silence_timer_;
  TimerHandle open_commands_timer_;
};

/// Fails if the node's agent is of a release that has no diagnostic runs.
Result<> CheckRunsDiag(const NodeEntry& entry);
/// Fails if the node's agent could not decode the command, and would drop its connection.
Result<> CheckKnowsActions(const NodeEntry& entry, const Command& command);

/// Returns the receipt of a command that was refused because it could not be sent to its node.
Receipt UnreachableReceipt(const std::string& name, const Command& command, std::string_view why);
/// Returns the error response to a query that failed with `kTimedOut` or `kUnreachable`.
wire::NodeQueryResult UnansweredQuery(ErrorCode code, const std::string& name);

}  // namespace gpuward::server
