// All that the server stores, in SQLite or in PostgreSQL alike. For use by one thread at a time.
//
// Each change to a node takes the next revision, under a lock that lasts until it commits. So a
// replica that asks for all after the last revision that it has seen misses nothing.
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

store::Schema TheSchema();

struct NodeRow {
  std::string name;
  std::int64_t revision = 0;
  NodeSpec spec = {};
  std::optional<NodeStatus> status = {};  ///< None if it is the asking replica's own.
};

class FleetStore {
 public:
  /// For each node: of its own doings, and as many again of strangers' requests. Others, which an
  /// operator has had a hand in, are kept for good.
  static constexpr std::int64_t kMaxMinorReceipts = 10'000;

  explicit FleetStore(std::unique_ptr<store::Connection> connection)
      : sql_(std::move(connection)) {}

  store::Connection& Sql() { return *sql_; }

  /// The stored one. If there is none, `fresh` becomes that.
  Result<net::Credentials> Authority(const net::Credentials& fresh);
  /// Whether this is the first call ever, on any replica. For use in a transaction.
  Result<bool> ClaimFirstStart();

  // Tokens go by the hash of their text.
  Result<std::optional<Token>> FindToken(const std::string& hash);
  Result<std::vector<Token>> Tokens();
  /// False if the name is taken, or is not.
  Result<bool> AddToken(const std::string& hash, Token token);
  Result<bool> RemoveToken(const std::string& name);

  Result<std::vector<NodeRow>> NodesAfter(std::int64_t revision, const std::string& replica);
  /// A durable transaction in which nodes may be read and put.
  Result<> ChangeNodes(const std::function<Result<>()>& body);
  /// A node that is not there reads as removed. Its revision is the one that a change will have.
  Result<NodeRow> GetNode(const std::string& name);
  /// Removing one also forgets its GPUs.
  Result<> PutTerms(const std::string& name, const NodeSpec& spec);
  /// Each is passed over if its node has connected again since.
  Result<> PutPresences(const std::vector<std::pair<std::string, NodeStatus>>& presences);

  /// Shows that the replica lives, and gives each one's count of such calls.
  Result<std::vector<std::pair<std::string, std::int64_t>>> Beat(const std::string& replica);
  Result<> ForgetReplica(const std::string& replica);

  /// If the node has one with its ID, nothing is written and that is given. An `open` one waits for
  /// the node's word. `known` says whether its node is one of the fleet's.
  Result<std::optional<Receipt>> Enter(const Receipt& receipt, bool open, bool known = true);
  /// The server's own word on an open one. Unless that is "unknown", it closes it.
  Result<> Settle(const Receipt& receipt);
  /// The node's word, which closes one unless it is provisional. Gives them as they are stored, in
  /// which what the server knows of who asked for what stands.
  Result<std::vector<Receipt>> Accept(const std::string& node, std::vector<Receipt> receipts);
  /// For a node that may have started afresh. It is no longer asked about its open ones, since it
  /// would say that it never had them, but its word is still taken.
  Result<> GiveUpOn(const std::string& node);
  Result<std::vector<Receipt>> OpenReceipts();
  /// Oldest first.
  Result<std::vector<Receipt>> Audit(const api::AuditFilter& filter,
                                     const std::optional<HostList>& nodes);

 private:
  /// As the column `minor` has them.
  enum class Rank : std::uint8_t { kKept, kNodesOwn, kStrangers };

  template <typename Record>
  Result<std::vector<Record>> Select(std::string_view sql,
                                     std::initializer_list<store::Value> values);
  Result<> Revise(bool durable, const std::function<Result<>()>& body);
  Result<bool> Insert(const std::string& node, const Receipt& receipt, bool open, Rank rank);

  std::unique_ptr<store::Connection> sql_;
  std::map<std::pair<std::string, Rank>, int> inserts_;
  std::int64_t revision_ = 0;  // Of the transaction that is open.
};

}  // namespace gpuward::server
