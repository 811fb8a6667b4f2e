#include "agent/history/change_log.h"

#include "agent/history/card_table.h"
#include "agent/history/record_export.h"
#include "agent/history/usage_table.h"
#include "base/log.h"

namespace gpuward::agent {
namespace {

using store::SqlRow;

constexpr std::int64_t kMaxRecordsInBatch = 256;
constexpr std::size_t kBatchBytes = std::size_t{96} << 10;

}  // namespace

// A position is at least the time in microseconds. So if a power cut loses the newest changes after
// they were sent, later changes still come after the position that the server has reached.
Result<> NoteChange(store::SqlConnection& database, const RecordKey& key) {
  const std::int64_t now =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return database.Run(
      "REPLACE INTO changes VALUES (max(?, coalesce((SELECT max(position) FROM changes), 0) + 1), "
      "?, ?, ?)",
      {now, std::to_underlying(key.kind), key.number, key.name});
}

Result<> UseNodeName(store::SqlConnection& database, const std::string& node) {
  std::string earlier;
  TRY(database.Run("SELECT node FROM change_log", {},
                   [&](const SqlRow& row) { earlier = row.Bytes(0); }));
  if (earlier == node) return {};
  return database.Transact(true, [&]() -> Result<> {
    TRY(database.Run("UPDATE change_log SET node = ?", {node}));
    if (earlier.empty()) return {};
    LogInfo("the records from this node's time as {} are not sent as those of {}", earlier, node);
    TRY(database.Run("UPDATE change_log SET id = lower(hex(randomblob(16)))"));
    TRY(database.Run("DELETE FROM changes"));
    TRY(RestartCards(database));
    return CloseDailyUsage(database);
  });
}

Result<wire::RecordBatch> ReadBatch(store::SqlConnection& database, const BatchRequest& request) {
  wire::RecordBatch batch{.after = request.after.value_or(-1),
                          .through = request.after.value_or(-1)};
  TRY(database.Run("SELECT id FROM change_log", {},
                   [&](const SqlRow& row) { batch.log_id = row.Bytes(0); }));
  if (!request.after) return batch;
  // The server is ahead if the database has been replaced by an older copy. It then starts again.
  if (batch.after > TRY(database.Integer("SELECT max(position) FROM changes"))) {
    batch.through = 0;
    return batch;
  }
  std::vector<std::pair<std::int64_t, RecordKey>> changes;
  TRY(
      database.Run("SELECT position, kind, number, name FROM changes WHERE position > ? ORDER BY "
                   "position LIMIT ?",
                   {batch.after, kMaxRecordsInBatch}, [&](const SqlRow& row) {
                     changes.emplace_back(row.Integer(0),
                                          RecordKey{static_cast<wire::RecordKind>(row.Integer(1)),
                                                    row.Integer(2), std::string(row.Bytes(3))});
                   }));
  for (std::size_t bytes = 0; const auto& [position, key] : changes) {
    if (bytes >= kBatchBytes) break;
    batch.through = position;
    std::optional<std::string> record = TRY(ExportRecord(database, key, request.with_user_names));
    if (!record) continue;
    bytes += record->size();
    batch.records.push_back({std::to_underlying(key.kind), *std::move(record)});
  }
  return batch;
}

}  // namespace gpuward::agent
