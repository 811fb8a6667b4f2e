#include "agent/control/journal.h"

#include <algorithm>

#include "base/system/file.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr std::int32_t kApplicationId = 0x47505541;  // "GPUA"
constexpr std::int64_t kPruneEvery = 256;

// `time` is in milliseconds since 1970, and `record` is an encoded `Receipt`. The column "stranger"
// marks an entry that any user can cause: a refusal for lack of permission, or a signal.
constexpr std::array<std::string_view, 1> kMigrations{R"(
  CREATE TABLE commands (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
    open INTEGER NOT NULL, sent INTEGER NOT NULL, stranger INTEGER NOT NULL, record BLOB NOT NULL);
  CREATE INDEX commands_unsent ON commands (serial) WHERE NOT sent
)"};

}  // namespace

Result<> Journal::Open() {
  if (database_) return {};
  TRY(MakeDirectories(DirectoryOf(path_), 0755));
  auto database = TRY(store::SqliteDatabase::Open(path_, {kApplicationId, kMigrations}));
  TRY(database->MakeWritable());
  TRY(database->Run("UPDATE commands SET open = 0 WHERE NOT sent AND open"));
  database_ = std::move(database);
  return {};
}

Result<std::optional<Receipt>> Journal::Add(const Receipt& receipt, bool open) {
  TRY(Open());
  const std::string& id = receipt.command.id;
  if (std::optional<Receipt> earlier = TRY(Find(id))) return earlier;

  const bool unpermitted =
      CodeOf(receipt.error) == ErrorCode::kNotPermitted ||
      (receipt.command.Has(Action::kSignal) && receipt.command.who != "user:root");
  TRY(database_->Transact(!unpermitted, [&]() -> Result<> {
    const std::int64_t serial = TRY(
        database_->Integer("INSERT INTO commands VALUES (NULL, ?, ?, ?, 0, ?, ?) RETURNING serial",
                           {id, receipt.command.time.time_since_epoch() / 1ms, open ? 1 : 0,
                            unpermitted ? 1 : 0, store::Blob{wire::ToBytes(receipt)}}));
    if (serial % kPruneEvery != 0) return {};
    for (const auto& [is_unpermitted, max_entries] :
         {std::pair(1, kMaxUnpermittedEntries), {0, kMaxEntries - kMaxUnpermittedEntries}}) {
      TRY(database_->Run(
          "DELETE FROM commands WHERE stranger = ?1 AND serial <= (SELECT serial FROM commands "
          "WHERE stranger = ?1 ORDER BY serial DESC LIMIT 1 OFFSET ?2)",
          {is_unpermitted, max_entries}));
    }
    return {};
  }));
  return std::nullopt;
}

Result<> Journal::RecordOutcome(const Receipt& receipt) {
  TRY(Open());
  Result<> written = WriteOutcome(receipt);
  if (!written && !database_->IsDamaged()) unwritten_.push_back(receipt);
  return written;
}

Result<> Journal::WriteOutcome(const Receipt& receipt) {
  return database_->Transact(true, [&] {
    return database_->Run("UPDATE commands SET open = 0, record = ? WHERE id = ?",
                          {store::Blob{wire::ToBytes(receipt)}, receipt.command.id});
  });
}

Result<std::optional<Receipt>> Journal::Find(const std::string& id) {
  const std::vector<Receipt> found = TRY(Select("SELECT record FROM commands WHERE id = ?", {id}));
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Result<std::vector<Receipt>> Journal::List(const api::AuditFilter& filter) {
  std::vector<Receipt> found =
      TRY(Select("SELECT record FROM commands WHERE time BETWEEN ?1 AND ?2 AND ?3 IN ('', id) "
                 "ORDER BY serial DESC LIMIT ?4",
                 {filter.from.time_since_epoch() / 1ms, filter.to.time_since_epoch() / 1ms,
                  filter.id, filter.limit}));
  std::ranges::reverse(found);
  return found;
}

Result<std::vector<Receipt>> Journal::Unsent(std::int64_t limit) {
  return Select("SELECT record FROM commands WHERE NOT sent AND NOT open ORDER BY serial LIMIT ?",
                {limit});
}

Result<> Journal::MarkSent(const std::vector<std::string>& ids) {
  if (!database_) return {};
  return database_->Transact(false, [&]() -> Result<> {
    for (const std::string& id : ids)
      TRY(database_->Run("UPDATE commands SET sent = 1 WHERE id = ? AND NOT open", {id}));
    return {};
  });
}

Result<std::vector<Receipt>> Journal::Select(std::string_view sql,
                                             std::initializer_list<store::SqlValue> values) {
  std::vector<Receipt> receipts;
  if (!database_ && !Exists(path_)) return receipts;
  TRY(Open());
  std::erase_if(unwritten_,
                [&](const Receipt& receipt) { return WriteOutcome(receipt).has_value(); });
  bool intact = true;
  TRY(database_->Run(sql, values, [&](const store::SqlRow& row) {
    auto receipt = wire::FromBytes<Receipt>(row.Bytes(0));
    intact = intact && receipt;
    if (receipt) receipts.push_back(*std::move(receipt));
  }));
  if (!intact) return database_->MarkDamaged("a record cannot be read");
  return receipts;
}

}  // namespace gpuward::agent
