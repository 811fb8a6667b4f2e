#include "server/records/fleet_store.h"

#include <algorithm>

#include "notify/store.h"
#include "server/records/record_connection.h"

namespace gpuward::server {
namespace {

using store::Blob;
using store::SqlRow;
using wire::FromBytes;
using wire::ToBytes;

constexpr std::int32_t kApplicationId = 0x47505546;  // "GPUF"
constexpr std::int64_t kAuditPageRows = 2000;
constexpr int kPruneEvery = 64;
constexpr std::size_t kMaxLocalReceiptBytes = std::size_t{16} << 10;

// Times are in milliseconds since 1970. The blobs hold the structs of wire/fleet/messages.h:
// `terms` is a `NodeSpec`, `presence` is a `NodeStatus`, and each row of `letters` is a
// `ReplicaMessage`. A command's `open` is 0 once its outcome is final, 1 while the server asks the
// node for the outcome, and 2 once the server has stopped asking. The last two tables hold the
// `BreakerState`. `breaker_stop` has a row while all repair is stopped, with commas between the
// nodes of `stopped_by`.
constexpr std::array<std::string_view, 3> kMigrations{R"(
  CREATE TABLE fleet (
    id INTEGER PRIMARY KEY, revision BIGINT NOT NULL, started INTEGER NOT NULL,
    certificate TEXT NOT NULL, private_key TEXT NOT NULL);
  INSERT INTO fleet VALUES (1, 0, 0, '', '');
  CREATE TABLE tokens (name TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, record BYTEA NOT NULL);
  CREATE TABLE nodes (
    name TEXT PRIMARY KEY, revision BIGINT NOT NULL, terms BYTEA NOT NULL,
    session BIGINT NOT NULL, replica TEXT NOT NULL, presence BYTEA NOT NULL);
  CREATE INDEX nodes_by_revision ON nodes (revision);
  CREATE TABLE replicas (id TEXT PRIMARY KEY, beats BIGINT NOT NULL);
  CREATE TABLE commands (
    node TEXT NOT NULL, id TEXT NOT NULL, time BIGINT NOT NULL, open INTEGER NOT NULL,
    minor INTEGER NOT NULL, record BYTEA NOT NULL, PRIMARY KEY (node, id));
  CREATE INDEX commands_by_time ON commands (time, node, id);
  CREATE INDEX commands_by_node ON commands (node, minor, time);
  CREATE INDEX commands_open ON commands (time) WHERE open = 1;
  CREATE TABLE letters (
    id TEXT PRIMARY KEY, recipient TEXT NOT NULL, time BIGINT NOT NULL, record BYTEA NOT NULL)
)",
                                                      notify::kCreateTables,
                                                      R"(
  CREATE TABLE breaker_stop (
    id INTEGER PRIMARY KEY, stopped_at BIGINT NOT NULL, stopped_by TEXT NOT NULL);
  CREATE TABLE breaker_faults (
    node TEXT PRIMARY KEY, faults BIGINT NOT NULL, risen_at BIGINT NOT NULL)
)"};

Receipt Truncated(const Receipt& receipt) {
  if (ToBytes(receipt).size() <= kMaxLocalReceiptBytes) return receipt;
  const Command& command = receipt.command;
  return {receipt.node,
          {command.id, command.time, fmt::format("{:.256}", command.who)},
          receipt.outcome,
          Error{CodeOf(receipt.error),
                "this entry is too large for the server; see the node's own audit log"}};
}

Failure DamagedRecord() {
  return Fail("a record in the database is damaged, or is from a later release");
}

}  // namespace

store::SqlSchema FleetSchema() { return {kApplicationId, kMigrations}; }

template <typename Record>
Result<std::vector<Record>> FleetStore::Select(std::string_view sql,
                                               std::initializer_list<store::SqlValue> values) {
  std::vector<Record> records;
  bool intact = true;
  TRY(sql_->Run(sql, values, [&](const SqlRow& row) {
    auto record = FromBytes<Record>(row.Bytes(0));
    intact = intact && record;
    if (record) records.push_back(*std::move(record));
  }));
  if (!intact) return DamagedRecord();
  return records;
}

Result<net::TlsCredentials> FleetStore::LoadOrStoreAuthority(const net::TlsCredentials& fresh) {
  net::TlsCredentials stored;
  TRY(sql_->Transact(true, [&]() -> Result<> {
    TRY(sql_->Run("UPDATE fleet SET certificate = ?1, private_key = ?2 WHERE certificate = ''",
                  {fresh.certificate, fresh.key}));
    return sql_->Run("SELECT certificate, private_key FROM fleet", {}, [&](const SqlRow& row) {
      stored = {std::string(row.Bytes(0)), std::string(row.Bytes(1))};
    });
  }));
  return stored;
}

Result<bool> FleetStore::ClaimFirstStart() {
  return TRY(sql_->Integer("UPDATE fleet SET started = 1 WHERE started = 0 RETURNING 1")) == 1;
}

Result<std::optional<Token>> FleetStore::FindToken(const std::string& hash) {
  const std::vector<Token> found =
      TRY(Select<Token>("SELECT record FROM tokens WHERE hash = ?1", {hash}));
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Result<std::vector<Token>> FleetStore::Tokens() {
  return Select<Token>("SELECT record FROM tokens ORDER BY name", {});
}

Result<bool> FleetStore::AddToken(const std::string& hash, Token token) {
  token.revision = TRY(sql_->Integer("SELECT revision FROM fleet"));
  return TRY(sql_->Integer(
             "INSERT INTO tokens VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING RETURNING 1",
             {token.name, hash, Blob{ToBytes(token)}})) == 1;
}

Result<bool> FleetStore::RemoveToken(const std::string& name) {
  return TRY(sql_->Integer("DELETE FROM tokens WHERE name = ?1 RETURNING 1", {name})) == 1;
}

Result<std::vector<StoredNode>> FleetStore::NodesChangedAfter(std::int64_t revision,
                                                              const std::string& replica) {
  std::vector<StoredNode> rows;
  bool intact = true;
  TRY(
      sql_->Run("SELECT name, revision, terms, CASE WHEN replica != ?1 THEN presence END FROM "
                "nodes WHERE revision > ?2",
                {replica, revision}, [&](const SqlRow& row) {
                  const auto spec = FromBytes<NodeSpec>(row.Bytes(2));
                  intact = intact && spec;
                  rows.push_back({std::string(row.Bytes(0)), row.Integer(1),
                                  spec.value_or(NodeSpec()), FromBytes<NodeStatus>(row.Bytes(3))});
                }));
  if (!intact) return DamagedRecord();
  return rows;
}

Result<> FleetStore::InNextRevision(bool durable, const std::function<Result<>()>& body) {
  return sql_->Transact(durable, [&]() -> Result<> {
    revision_ = TRY(sql_->Integer("UPDATE fleet SET revision = revision + 1 RETURNING revision"));
    return body();
  });
}

Result<> FleetStore::ChangeNodes(const std::function<Result<>()>& body) {
  return InNextRevision(true, body);
}

Result<StoredNode> FleetStore::GetNode(const std::string& name) {
  std::optional<NodeSpec> spec = NodeSpec{.removed = true};
  StoredNode node{name, revision_};
  TRY(sql_->Run("SELECT terms, presence FROM nodes WHERE name = ?1", {name},
                [&](const SqlRow& row) {
                  spec = FromBytes<NodeSpec>(row.Bytes(0));
                  node.status = FromBytes<NodeStatus>(row.Bytes(1));
                }));
  if (!spec) return DamagedRecord();
  node.spec = *spec;
  return node;
}

Result<> FleetStore::PutSpec(const std::string& name, const NodeSpec& spec) {
  const std::int64_t session = TRY(
      sql_->Integer("INSERT INTO nodes VALUES (?1, ?2, ?3, 0, '', ?4) ON CONFLICT (name) DO UPDATE "
                    "SET revision = excluded.revision, terms = excluded.terms RETURNING session",
                    {name, revision_, Blob{ToBytes(spec)}, Blob{ToBytes(NodeStatus())}}));
  if (!spec.removed) return {};
  const NodeStatus blank{.session =
                             std::max(session + 1, Milliseconds(std::chrono::system_clock::now()))};
  return sql_->Run("UPDATE nodes SET session = ?1, replica = '', presence = ?2 WHERE name = ?3",
                   {blank.session, Blob{ToBytes(blank)}, name});
}

Result<> FleetStore::PutStatuses(const NodeStatuses& statuses) {
  return InNextRevision(false, [&]() -> Result<> {
    for (const auto& [name, status] : statuses) {
      TRY(sql_->Run(
          "UPDATE nodes SET revision = ?1, session = ?2, replica = ?3, presence = ?4 WHERE name = "
          "?5 AND session <= ?2",
          {revision_, status.session, status.replica, Blob{ToBytes(status)}, name}));
    }
    return {};
  });
}

Result<std::vector<std::pair<std::string, std::int64_t>>> FleetStore::Heartbeat(
    const std::string& replica) {
  std::vector<std::pair<std::string, std::int64_t>> beats;
  TRY(sql_->Transact(false, [&]() -> Result<> {
    TRY(
        sql_->Run("INSERT INTO replicas VALUES (?1, 1) ON CONFLICT (id) DO UPDATE SET beats = "
                  "replicas.beats + 1",
                  {replica}));
    return sql_->Run("SELECT id, beats FROM replicas", {},
                     [&](const SqlRow& row) { beats.emplace_back(row.Bytes(0), row.Integer(1)); });
  }));
  return beats;
}

Result<> FleetStore::ForgetReplica(const std::string& replica) {
  TRY(sql_->Run("DELETE FROM letters WHERE recipient = ?1", {replica}));
  return sql_->Run("DELETE FROM replicas WHERE id = ?1", {replica});
}

Result<bool> FleetStore::InsertAndPrune(const std::string& node, const Receipt& receipt, bool open,
                                        Retention retention) {
  const auto minor = static_cast<std::int64_t>(retention);
  const bool added =
      TRY(sql_->Integer(
          "INSERT INTO commands VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING RETURNING 1",
          {node, receipt.command.id, Milliseconds(receipt.command.time), open ? 1 : 0, minor,
           Blob{ToBytes(receipt)}})) == 1;
  if (added && retention != Retention::kForever &&
      insert_counts_[{node, retention}]++ % kPruneEvery == 0) {
    TRY(
        sql_->Run("DELETE FROM commands WHERE node = ?1 AND minor = ?2 AND time <= (SELECT time "
                  "FROM commands "
                  "WHERE node = ?1 AND minor = ?2 ORDER BY time DESC LIMIT 1 OFFSET ?3)",
                  {node, minor, kMaxMinorReceipts}));
  }
  return added;
}

Result<std::optional<Receipt>> FleetStore::InsertReceipt(const Receipt& receipt, bool open,
                                                         bool known) {
  const std::string node = known ? receipt.node : "";
  const bool rejected = !known || CodeOf(receipt.error) == ErrorCode::kNotPermitted;
  if (TRY(InsertAndPrune(node, receipt, open,
                         rejected ? Retention::kRejectedRequest : Retention::kForever)))
    return std::nullopt;
  const auto earlier = TRY(Select<Receipt>(
      "SELECT record FROM commands WHERE node = ?1 AND id = ?2", {node, receipt.command.id}));
  return earlier.empty() ? receipt : earlier.front();
}

Result<> FleetStore::UpdateOpenReceipt(const Receipt& receipt) {
  return sql_->Run(
      "UPDATE commands SET open = ?1, record = ?2 WHERE node = ?3 AND id = ?4 AND open = 1",
      {receipt.outcome == Outcome::kUnknown ? 1 : 0, Blob{ToBytes(receipt)}, receipt.node,
       receipt.command.id});
}

Result<std::vector<Receipt>> FleetStore::StoreNodeReceipts(const std::string& node,
                                                           std::vector<Receipt> receipts) {
  const auto store_one = [&](Receipt& receipt) -> Result<> {
    Command& command = receipt.command;
    receipt.node = node;
    const auto requested = TRY(Select<Receipt>(
        "SELECT record FROM commands WHERE node = ?1 AND id = ?2", {node, command.id}));
    if (!requested.empty()) {
      command = requested.front().command;
      return sql_->Run(
          "UPDATE commands SET open = open * ?1, record = ?2 "
          "WHERE node = ?3 AND id = ?4 AND open != 0",
          {receipt.IsProvisional() ? 1 : 0, Blob{ToBytes(receipt)}, node, command.id});
    }
    if (command.Has(Action::kMigProfiles)) return {};
    // A node must not attribute its local commands to a token, or date them in the future.
    if (command.who.starts_with("token:")) command.who.insert(0, "node:");
    command.from.clear();
    command.time = std::min(command.time, std::chrono::system_clock::now());
    TRY(InsertAndPrune(node, Truncated(receipt), false, Retention::kLocalCommand));
    return {};
  };
  TRY(sql_->Transact(true, [&]() -> Result<> {
    for (Receipt& receipt : receipts) TRY(store_one(receipt));
    return {};
  }));
  return receipts;
}

Result<> FleetStore::AbandonOpenReceipts(const std::string& node) {
  return sql_->Run("UPDATE commands SET open = 2 WHERE open = 1 AND node = ?1", {node});
}

Result<std::vector<Receipt>> FleetStore::OpenReceipts() {
  return Select<Receipt>("SELECT record FROM commands WHERE open = 1", {});
}

Result<std::vector<Receipt>> FleetStore::Audit(const api::AuditFilter& filter,
                                               const std::optional<HostList>& nodes) {
  const std::int64_t from = Milliseconds(filter.from);
  std::vector<Receipt> found;
  if (nodes && nodes->Names().size() == 1 && nodes->Globs().empty()) {
    found = TRY(Select<Receipt>(
        "SELECT record FROM commands WHERE node = ?1 AND time BETWEEN ?2 AND ?3 AND ?4 IN ('', id) "
        "ORDER BY time DESC LIMIT ?5",
        {nodes->Names().front(), from, Milliseconds(filter.to), filter.id, filter.limit}));
  } else {
    // A host list can hold globs, so the rows are read a page at a time and matched here.
    std::tuple<std::int64_t, std::string, std::string> last{Milliseconds(filter.to) + 1, "", ""};
    for (std::int64_t rows = kAuditPageRows;
         rows == kAuditPageRows && std::ssize(found) < filter.limit;) {
      const auto [time, node, id] = last;
      rows = 0;
      TRY(sql_->Run(
          "SELECT time, node, id, record FROM commands WHERE time >= ?1 AND (time, node, id) < "
          "(?2, ?3, ?4) "
          "AND ?5 IN ('', id) ORDER BY time DESC, node DESC, id DESC LIMIT ?6",
          {from, time, node, id, filter.id, kAuditPageRows}, [&](const SqlRow& row) {
            ++rows;
            last = {row.Integer(0), std::string(row.Bytes(1)), std::string(row.Bytes(2))};
            if (std::ssize(found) == filter.limit || (nodes && !nodes->Covers(std::get<1>(last))))
              return;
            if (auto receipt = FromBytes<Receipt>(row.Bytes(3)))
              found.push_back(*std::move(receipt));
          }));
    }
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace gpuward::server
