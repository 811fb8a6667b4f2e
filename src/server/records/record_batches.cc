#include "server/records/record_batches.h"

#include <algorithm>

#include "base/log.h"
#include "server/records/card_records.h"
#include "server/records/job_records.h"
#include "server/records/node_records.h"
#include "server/records/usage_records.h"
#include "wire/records/shared_records.h"

namespace gpuward::server {
namespace {

using store::SqlRow;
using wire::RecordKind;

/// Returns false if the record is damaged, or is of a kind from a later release.
Result<bool> StoreRecord(RecordTransaction& transaction, UsageWriter& usage_writer,
                         const NodeBatch& from, std::int64_t log,
                         const wire::EncodedRecord& record) {
  const auto kind = static_cast<RecordKind>(record.kind);
  if (kind == RecordKind::kJob)
    return StoreJob(transaction, from.node, record.bytes, from.batch.simulated);
  if (kind == RecordKind::kDailyUsage) return usage_writer.Store(log, record.bytes);
  if (kind == RecordKind::kCard) return StoreCard(transaction, from.node, record.bytes);
  return StoreNodeRecord(transaction, from.node, kind, record.bytes);
}

/// A log expires a year after its usage does. If a clock that is years behind dated the log, it
/// would expire first, and its node would send the same usage again as that of a new log.
std::int64_t TimeForLog(const RecordTransaction& transaction) {
  return Milliseconds(
      std::max(transaction.now, transaction.latest_plausible_time - std::chrono::days(367)));
}

Result<std::int64_t> StoreBatch(RecordTransaction& transaction, UsageWriter& usage_writer,
                                const NodeBatch& from) {
  const auto& [node, batch] = from;
  std::int64_t log = 0;
  std::int64_t position = 0;
  TRY(transaction.sql.Run(
      "SELECT id, stored_through FROM record_logs WHERE node = ?1 AND log_id = ?2",
      {node, IndexedText(batch.log_id)}, [&](const SqlRow& row) {
        log = row.Integer(0);
        position = row.Integer(1);
      }));
  if (log == 0) {
    log = ++transaction.last_id;
    TRY(transaction.sql.Run(
        "INSERT INTO record_logs VALUES (?1, ?2, ?3, 0, ?4, ?5)",
        {node, IndexedText(batch.log_id), log, TimeForLog(transaction), batch.simulated ? 1 : 0}));
    transaction.CountRows(1, 0);
    TRY(InterruptRunningJobs(transaction, node));
  }
  if (batch.after != position) return position;

  int skipped = 0;
  for (const wire::EncodedRecord& record : batch.records)
    skipped += TRY(StoreRecord(transaction, usage_writer, from, log, record)) ? 0 : 1;
  if (skipped > 0)
    LogWarning("{} records from {} are damaged or from a later release, and are left out", skipped,
               node);
  position = std::max<std::int64_t>(batch.through, 0);
  TRY(
      transaction.sql.Run("UPDATE record_logs SET stored_through = ?1, stored_at = ?2, simulated = "
                          "?3 WHERE node = ?4 AND log_id = ?5",
                          {position, TimeForLog(transaction), batch.simulated ? 1 : 0, node,
                           IndexedText(batch.log_id)}));
  return position;
}

}  // namespace

Result<std::vector<std::int64_t>> StoreBatches(store::SqlConnection& sql,
                                               std::span<const NodeBatch> batches, WallTime now) {
  std::vector<std::int64_t> positions;
  TRY(InRecordTransaction(sql, now, [&](RecordTransaction& transaction) -> Result<> {
    UsageWriter usage_writer(transaction);
    for (const NodeBatch& batch : batches)
      positions.push_back(TRY(StoreBatch(transaction, usage_writer, batch)));
    return usage_writer.UpdateFleetSums();
  }));
  return positions;
}

Result<std::vector<RecordLog>> ReadRecordLogs(store::SqlConnection& sql, const std::string& node) {
  std::vector<RecordLog> logs;
  const auto add = [&](const SqlRow& row) {
    logs.push_back({row.Integer(0), std::string(row.Bytes(1)),
                    WallTime(std::chrono::milliseconds(row.Integer(2))), row.Integer(3) != 0});
  };
  TRY(node.empty()
          ? sql.Run("SELECT id, node, stored_at, simulated FROM record_logs", {}, add)
          : sql.Run("SELECT id, node, stored_at, simulated FROM record_logs WHERE node = ?1",
                    {node}, add));
  return logs;
}

}  // namespace gpuward::server
