#include "server/records.h"

#include <algorithm>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using snapshot::FromBytes;
using snapshot::ToBytes;
using store::Blob;
using store::Row;

constexpr std::int32_t kApplicationId = 0x47505546;  // "GPUF"
constexpr std::int64_t kPage = 2000;
constexpr int kPruneEvery = 64;
constexpr std::size_t kLargestOwnReceipt = std::size_t{16} << 10;

// Times are in milliseconds since 1970. The blobs are those of snapshot/fleet_messages.h. A
// command's `open` is 1 while its node is asked about it, and 2 once that has been given up.
constexpr std::array<std::string_view, 1> kMigrations{R"(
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
)"};

std::int64_t Milliseconds(WallTime time) { return time.time_since_epoch() / 1ms; }

Receipt Abridged(const Receipt& receipt) {
  if (ToBytes(receipt).size() <= kLargestOwnReceipt) return receipt;
  const Command& command = receipt.command;
  return {receipt.node,
          {command.id, command.time, fmt::format("{:.256}", command.who)},
          receipt.fate,
          {receipt.objection.code, "it is too large for the server; see the node's own audit log"}};
}

Failure Damaged() {
  return Fail("a record in the database is damaged, or is from a later release");
}

}  // namespace

store::Schema TheSchema() { return {kApplicationId, kMigrations}; }

template <typename Record>
Result<std::vector<Record>> Records::Select(std::string_view sql,
                                            std::initializer_list<store::Value> values) {
  std::vector<Record> records;
  bool sound = true;
  TRY(sql_->Run(sql, values, [&](const Row& row) {
    auto record = FromBytes<Record>(row.Bytes(0));
    sound = sound && record;
    if (record) records.push_back(*std::move(record));
  }));
  if (!sound) return Damaged();
  return records;
}

Result<net::Credentials> Records::Authority(const net::Credentials& fresh) {
  net::Credentials stored;
  TRY(sql_->Transact(true, [&]() -> Result<> {
    TRY(sql_->Run("UPDATE fleet SET certificate = ?1, private_key = ?2 WHERE certificate = ''",
                  {fresh.certificate, fresh.key}));
    return sql_->Run("SELECT certificate, private_key FROM fleet", {}, [&](const Row& row) {
      stored = {std::string(row.Bytes(0)), std::string(row.Bytes(1))};
    });
  }));
  return stored;
}

Result<bool> Records::ClaimFirstStart() {
  return TRY(sql_->Integer("UPDATE fleet SET started = 1 WHERE started = 0 RETURNING 1")) == 1;
}

Result<std::optional<Token>> Records::FindToken(const std::string& hash) {
  const std::vector<Token> found =
      TRY(Select<Token>("SELECT record FROM tokens WHERE hash = ?1", {hash}));
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Result<std::vector<Token>> Records::Tokens() {
  return Select<Token>("SELECT record FROM tokens ORDER BY name", {});
}

Result<bool> Records::AddToken(const std::string& hash, Token token) {
  token.revision = TRY(sql_->Integer("SELECT revision FROM fleet"));
  return TRY(sql_->Integer(
             "INSERT INTO tokens VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING RETURNING 1",
             {token.name, hash, Blob{ToBytes(token)}})) == 1;
}

Result<bool> Records::RemoveToken(const std::string& name) {
  return TRY(sql_->Integer("DELETE FROM tokens WHERE name = ?1 RETURNING 1", {name})) == 1;
}

Result<std::vector<NodeRow>> Records::NodesAfter(std::int64_t revision,
                                                 const std::string& replica) {
  std::vector<NodeRow> rows;
  bool sound = true;
  TRY(
      sql_->Run("SELECT name, revision, terms, CASE WHEN replica != ?1 THEN presence END FROM "
                "nodes WHERE revision > ?2",
                {replica, revision}, [&](const Row& row) {
                  const auto terms = FromBytes<Terms>(row.Bytes(2));
                  sound = sound && terms;
                  rows.push_back({std::string(row.Bytes(0)), row.Integer(1),
                                  terms.value_or(Terms()), FromBytes<Presence>(row.Bytes(3))});
                }));
  if (!sound) return Damaged();
  return rows;
}

Result<> Records::Revise(bool durable, const std::function<Result<>()>& body) {
  return sql_->Transact(durable, [&]() -> Result<> {
    revision_ = TRY(sql_->Integer("UPDATE fleet SET revision = revision + 1 RETURNING revision"));
    return body();
  });
}

Result<> Records::ChangeNodes(const std::function<Result<>()>& body) { return Revise(true, body); }

Result<NodeRow> Records::GetNode(const std::string& name) {
  std::optional<Terms> terms = Terms{.removed = true};
  NodeRow node{name, revision_};
  TRY(sql_->Run("SELECT terms, presence FROM nodes WHERE name = ?1", {name}, [&](const Row& row) {
    terms = FromBytes<Terms>(row.Bytes(0));
    node.presence = FromBytes<Presence>(row.Bytes(1));
  }));
  if (!terms) return Damaged();
  node.terms = *terms;
  return node;
}

Result<> Records::PutTerms(const std::string& name, const Terms& terms) {
  const std::int64_t session = TRY(
      sql_->Integer("INSERT INTO nodes VALUES (?1, ?2, ?3, 0, '', ?4) ON CONFLICT (name) DO UPDATE "
                    "SET revision = excluded.revision, terms = excluded.terms RETURNING session",
                    {name, revision_, Blob{ToBytes(terms)}, Blob{ToBytes(Presence())}}));
  if (!terms.removed) return {};
  const Presence blank{.session =
                           std::max(session + 1, Milliseconds(std::chrono::system_clock::now()))};
  return sql_->Run("UPDATE nodes SET session = ?1, replica = '', presence = ?2 WHERE name = ?3",
                   {blank.session, Blob{ToBytes(blank)}, name});
}

Result<> Records::PutPresences(const std::vector<std::pair<std::string, Presence>>& presences) {
  return Revise(false, [&]() -> Result<> {
    for (const auto& [name, presence] : presences) {
      TRY(sql_->Run(
          "UPDATE nodes SET revision = ?1, session = ?2, replica = ?3, presence = ?4 WHERE name = "
          "?5 AND session <= ?2",
          {revision_, presence.session, presence.replica, Blob{ToBytes(presence)}, name}));
    }
    return {};
  });
}

Result<std::vector<std::pair<std::string, std::int64_t>>> Records::Beat(
    const std::string& replica) {
  std::vector<std::pair<std::string, std::int64_t>> beats;
  TRY(sql_->Transact(false, [&]() -> Result<> {
    TRY(
        sql_->Run("INSERT INTO replicas VALUES (?1, 1) ON CONFLICT (id) DO UPDATE SET beats = "
                  "replicas.beats + 1",
                  {replica}));
    return sql_->Run("SELECT id, beats FROM replicas", {},
                     [&](const Row& row) { beats.emplace_back(row.Bytes(0), row.Integer(1)); });
  }));
  return beats;
}

Result<> Records::ForgetReplica(const std::string& replica) {
  TRY(sql_->Run("DELETE FROM letters WHERE recipient = ?1", {replica}));
  return sql_->Run("DELETE FROM replicas WHERE id = ?1", {replica});
}

Result<bool> Records::Insert(const std::string& node, const Receipt& receipt, bool open,
                             Rank rank) {
  const auto minor = static_cast<std::int64_t>(rank);
  const bool added =
      TRY(sql_->Integer(
          "INSERT INTO commands VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING RETURNING 1",
          {node, receipt.command.id, Milliseconds(receipt.command.time), open ? 1 : 0, minor,
           Blob{ToBytes(receipt)}})) == 1;
  if (added && rank != Rank::kKept && inserts_[{node, rank}]++ % kPruneEvery == 0) {
    TRY(
        sql_->Run("DELETE FROM commands WHERE node = ?1 AND minor = ?2 AND time <= (SELECT time "
                  "FROM commands "
                  "WHERE node = ?1 AND minor = ?2 ORDER BY time DESC LIMIT 1 OFFSET ?3)",
                  {node, minor, kMostMinorReceipts}));
  }
  return added;
}

Result<std::optional<Receipt>> Records::Enter(const Receipt& receipt, bool open, bool known) {
  const std::string node = known ? receipt.node : "";
  const bool stranger = !known || receipt.objection.code == Denial::kNotPermitted;
  if (TRY(Insert(node, receipt, open, stranger ? Rank::kStrangers : Rank::kKept)))
    return std::nullopt;
  const auto earlier = TRY(Select<Receipt>(
      "SELECT record FROM commands WHERE node = ?1 AND id = ?2", {node, receipt.command.id}));
  return earlier.empty() ? receipt : earlier.front();
}

Result<> Records::Settle(const Receipt& receipt) {
  return sql_->Run(
      "UPDATE commands SET open = ?1, record = ?2 WHERE node = ?3 AND id = ?4 AND open = 1",
      {receipt.fate == Fate::kUnknown ? 1 : 0, Blob{ToBytes(receipt)}, receipt.node,
       receipt.command.id});
}

Result<std::vector<Receipt>> Records::Accept(const std::string& node,
                                             std::vector<Receipt> receipts) {
  const auto accept = [&](Receipt& receipt) -> Result<> {
    Command& command = receipt.command;
    receipt.node = node;
    const auto asked = TRY(Select<Receipt>(
        "SELECT record FROM commands WHERE node = ?1 AND id = ?2", {node, command.id}));
    if (!asked.empty()) {
      command = asked.front().command;
      return sql_->Run(
          "UPDATE commands SET open = open * ?1, record = ?2 "
          "WHERE node = ?3 AND id = ?4 AND open != 0",
          {receipt.IsProvisional() ? 1 : 0, Blob{ToBytes(receipt)}, node, command.id});
    }
    if (command.Has(Action::kMigProfiles)) return {};
    // It cannot pass its own doings off as a token's, nor put them in the future.
    if (command.who.starts_with("token:")) command.who.insert(0, "node:");
    command.from.clear();
    command.time = std::min(command.time, std::chrono::system_clock::now());
    TRY(Insert(node, Abridged(receipt), false, Rank::kNodesOwn));
    return {};
  };
  TRY(sql_->Transact(true, [&]() -> Result<> {
    for (Receipt& receipt : receipts) TRY(accept(receipt));
    return {};
  }));
  return receipts;
}

Result<> Records::GiveUpOn(const std::string& node) {
  return sql_->Run("UPDATE commands SET open = 2 WHERE open = 1 AND node = ?1", {node});
}

Result<std::vector<Receipt>> Records::OpenReceipts() {
  return Select<Receipt>("SELECT record FROM commands WHERE open = 1", {});
}

Result<std::vector<Receipt>> Records::Audit(const api::AuditFilter& filter,
                                            const std::optional<HostList>& nodes) {
  const std::int64_t from = Milliseconds(filter.from);
  std::vector<Receipt> found;
  if (nodes && nodes->Names().size() == 1 && nodes->Globs().empty()) {
    found = TRY(Select<Receipt>(
        "SELECT record FROM commands WHERE node = ?1 AND time BETWEEN ?2 AND ?3 AND ?4 IN ('', id) "
        "ORDER BY time DESC LIMIT ?5",
        {nodes->Names().front(), from, Milliseconds(filter.to), filter.id, filter.limit}));
  } else {
    // A list can hold globs, so it is matched here, a page at a time.
    std::tuple<std::int64_t, std::string, std::string> last{Milliseconds(filter.to) + 1, "", ""};
    for (std::int64_t rows = kPage; rows == kPage && std::ssize(found) < filter.limit;) {
      const auto [time, node, id] = last;
      rows = 0;
      TRY(sql_->Run(
          "SELECT time, node, id, record FROM commands WHERE time >= ?1 AND (time, node, id) < "
          "(?2, ?3, ?4) "
          "AND ?5 IN ('', id) ORDER BY time DESC, node DESC, id DESC LIMIT ?6",
          {from, time, node, id, filter.id, kPage}, [&](const Row& row) {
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
