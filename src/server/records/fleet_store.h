// The server's database, in SQLite or in PostgreSQL: the certificate authority, the tokens, the
// nodes, the replicas' heartbeats and the audit log. Use it from one thread at a time.
//
// Each change to a node takes the fleet's next revision number, under a lock that lasts until the
// change commits. So a replica misses nothing if it asks for the rows after the last revision that
// it has seen.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/commands.h"
#include "model/host_list.h"
#include "net/tls/certificates.h"
#include "store/connection.h"

namespace gpuward::server {

using wire::NodeSpec;
using wire::NodeStatus;

store::SqlSchema FleetSchema();

/// One node as the database holds it.
struct StoredNode {
  std::string name;
  std::int64_t revision = 0;
  NodeSpec spec = {};
  std::optional<NodeStatus> status = {};  ///< Empty if the reading replica wrote the status.
};

/// Statuses, each with the name of its node.
using NodeStatuses = std::vector<std::pair<std::string, NodeStatus>>;

class FleetStore {
 public:
  /// For each node, the audit log keeps this many receipts of commands that were run locally on the
  /// node, and as many of requests that were not permitted. All other receipts are kept forever.
  static constexpr std::int64_t kMaxMinorReceipts = 10'000;

  explicit FleetStore(std::unique_ptr<store::SqlConnection> connection)
      : sql_(std::move(connection)) {}

  store::SqlConnection& Sql() { return *sql_; }

  /// Returns the stored certificate authority. If there is none yet, it stores `fresh` first.
  Result<net::TlsCredentials> LoadOrStoreAuthority(const net::TlsCredentials& fresh);
  /// Returns whether this is the first call ever, on any replica. Call it in a transaction.
  Result<bool> ClaimFirstStart();

  /// Looks a token up by the hash of its text.
  Result<std::optional<Token>> FindToken(const std::string& hash);
  Result<std::vector<Token>> Tokens();
  /// Returns false if another token has the same name.
  Result<bool> AddToken(const std::string& hash, Token token);
  /// Returns false if no token has this name.
  Result<bool> RemoveToken(const std::string& name);

  Result<std::vector<StoredNode>> NodesChangedAfter(std::int64_t revision,
                                                    const std::string& replica);
  /// Runs `body` in a durable transaction, in which `body` may call `GetNode` and `PutSpec`.
  Result<> ChangeNodes(const std::function<Result<>()>& body);
  /// Returns the node's row, with the revision of the open transaction. An unknown node is returned
  /// as a removed node.
  Result<StoredNode> GetNode(const std::string& name);
  /// Stores the node's spec, which is the part of its record that joins and operators set. A spec
  /// that marks the node as removed also clears the node's status, including its GPUs.
  Result<> PutSpec(const std::string& name, const NodeSpec& spec);
  /// Stores the statuses, except each one whose node has connected again since the status was made.
  Result<> PutStatuses(const NodeStatuses& statuses);

  /// Counts one heartbeat of `replica`, and returns the count of every replica.
  Result<std::vector<std::pair<std::string, std::int64_t>>> Heartbeat(const std::string& replica);
  Result<> ForgetReplica(const std::string& replica);

  /// Adds a receipt to the audit log. An `open` receipt waits for the node to report the outcome.
  /// `known` says whether the receipt's node belongs to the fleet. If the node already has a
  /// receipt with this ID, nothing is written and that earlier receipt is returned.
  Result<std::optional<Receipt>> InsertReceipt(const Receipt& receipt, bool open,
                                               bool known = true);
  /// Replaces an open receipt with `receipt`, which the server has made. The stored receipt stays
  /// open if the outcome is unknown.
  Result<> UpdateOpenReceipt(const Receipt& receipt);
  /// Stores receipts that a node has sent. Each receipt closes the open receipt that has the same
  /// ID, unless the node's receipt `IsProvisional`. Returns the receipts, each with the server's
  /// own record of its command if the server has one.
  Result<std::vector<Receipt>> StoreNodeReceipts(const std::string& node,
                                                 std::vector<Receipt> receipts);
  /// Stops asking a node about its open receipts, because a node that may have lost its journal
  /// would wrongly say that it never got the commands. The node can still close those receipts.
  Result<> AbandonOpenReceipts(const std::string& node);
  Result<std::vector<Receipt>> OpenReceipts();
  /// Returns the newest receipts that match, with the oldest of them first.
  Result<std::vector<Receipt>> Audit(const api::AuditFilter& filter,
                                     const std::optional<HostList>& nodes);

 private:
  /// Which limit on the audit log applies to a receipt. The column `minor` holds these numbers.
  enum class Retention : std::uint8_t { kForever, kLocalCommand, kRejectedRequest };

  template <typename Record>
  Result<std::vector<Record>> Select(std::string_view sql,
                                     std::initializer_list<store::SqlValue> values);
  Result<> InNextRevision(bool durable, const std::function<Result<>()>& body);
  Result<bool> InsertAndPrune(const std::string& node, const Receipt& receipt, bool open,
                              Retention retention);

  std::unique_ptr<store::SqlConnection> sql_;
  std::map<std::pair<std::string, Retention>, int> insert_counts_;
  std::int64_t revision_ = 0;  // The revision of the open transaction.
};

}  // namespace gpuward::server
