// The links of the nodes that are connected to this replica. Nothing that comes over one is taken
// to be about any node but the one that its certificate names, and whatever is wrong with it costs
// that link and no more. A new link is only a candidate until its host is known to be the node:
// hub_admission.cc decides that.
#pragma once

#include <map>
#include <memory>

#include "net/tls/socket.h"
#include "server/replicas/registry_sync.h"

namespace gpuward::server {

/// A node that has not said within this that it has a command will not run it.
inline constexpr std::chrono::seconds kTimeToTake{5};
/// For its answer to travel, once a command's own time is up.
inline constexpr std::chrono::seconds kTimeToReturn{1};
inline constexpr std::chrono::seconds kTimeToAnswerQuery{8};

struct ConnectionSettings {
  std::chrono::nanoseconds interval;  ///< Between a node's reports.
  std::chrono::seconds certificate_life;
};

class NodeConnections {
 public:
  static constexpr std::size_t kMaxGpus = 256;
  static constexpr std::size_t kLongestText = 256;

  /// Puts a query to a node whose link another replica holds.
  using AskElsewhere = std::function<void(const NodeEntry&, const wire::NodeQuery&,
                                          std::function<void(wire::NodeQueryResult)>)>;

  NodeConnections(net::EventLoop& loop, NodeRegistry& registry, RegistrySync& registry_sync,
                  DatabaseWorker& database_worker, net::Authority authority,
                  ConnectionSettings settings, AskElsewhere ask_elsewhere);
  ~NodeConnections();

  /// For a connection that has chosen the link's protocol.
  net::Coroutine Admit(net::TlsSocket socket);

  /// Drops the node's link if the roster no longer allows it.
  void Review(const std::string& name);

  bool Holds(const std::string& name) const { return sessions_.contains(name); }

  /// For a command that is journalled and was given `age` ago. `done` gets the node's receipt once
  /// that is stored, or else one that says why there is none.
  void Dispatch(const std::string& name, const Command& command, std::chrono::nanoseconds age,
                std::function<void(Receipt)> done);

  void Ask(const std::string& name, wire::NodeQuery query,
           std::function<void(wire::NodeQueryResult)> done);

 private:
  struct Session;
  using Candidates = std::multimap<std::string, std::shared_ptr<Session>>;  // Oldest first.

  // In hub_admission.cc.
  Result<> TakeFromCandidate(Session& session, const wire::FromNode& message);
  Result<> CheckCandidate(const Session& candidate);
  net::Coroutine Challenge(std::weak_ptr<Session> waiting);
  /// The host that has the node's link, here or on a running replica.
  std::optional<HostIdentity> HolderOf(const std::string& name) const;
  /// Whether that host answers within a few seconds.
  net::AwaitCallback<bool> HolderAnswers(const std::string& name);
  Result<> Promote(Session& candidate);
  Failure RefuseHost(const Session& candidate, const HostIdentity& owner);
  net::Coroutine RecordRefusal(std::string name, std::string key, HostIdentity host);
  void SendWelcome(const Session& session) const;
  Candidates::iterator FindCandidate(const Session& candidate);

  void Receive(Session& session, std::string_view bytes);
  Result<> Take(Session& session, wire::FromNode message);
  static Result<> TakeResult(Session& session, wire::NodeQueryResult result);
  Result<> TakeReport(Session& session, NodeSummary report, std::chrono::nanoseconds age);
  net::Coroutine Store(std::string name, std::vector<Receipt> receipts);
  net::Coroutine Renew(Session& session);
  /// Destroys the session, be it a candidate or admitted.
  void Close(const Session& closing, std::string why, bool tell);
  void Sweep();
  net::Coroutine Inquire();

  net::EventLoop& loop_;
  NodeRegistry& registry_;
  RegistrySync& registry_sync_;
  DatabaseWorker& database_worker_;
  net::Authority authority_;
  ConnectionSettings settings_;
  AskElsewhere ask_elsewhere_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;
  Candidates candidates_;
  std::map<std::int64_t, std::unique_ptr<net::Timer>> challenges_;  // By ticket.
  std::map<std::string, std::size_t> being_stored_;                 // Receipts, of each node.
  // When each command, by node and ID, was first seen to be open.
  std::map<std::pair<std::string, std::string>, std::chrono::nanoseconds> open_since_;
  std::int64_t last_ticket_ = 0;
  std::string store_trouble_;
  net::BackgroundQueue signing_;
  net::Timer sweep_;
  net::Timer inquire_;
};

/// Refused, since it was never sent.
Receipt Unreachable(const std::string& name, const Command& command, std::string_view why);
wire::NodeQueryResult Unanswered(ErrorCode code, const std::string& name);

}  // namespace gpuward::server
