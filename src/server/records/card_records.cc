#include "server/records/card_records.h"

#include <algorithm>

#include "base/text/strings.h"
#include "wire/records/card_records.h"

namespace gpuward::server {
namespace {

using store::Blob;
using store::SqlRow;

constexpr std::size_t kMaxRecordBytes = 32 << 10;
// A node without a disk starts a record at each boot, and simulated nodes share their UUIDs.
constexpr std::int64_t kMaxRecordsOfUuid = 1000;
constexpr std::int64_t kMaxMatches = 100'000;
constexpr std::string_view kUuidPrefix = "gpu-";
constexpr std::size_t kMinUuidDigits = 8;

bool IsSound(const CardRecord& record) {
  const auto is_ordered = [](const CardStay& stay) { return stay.first_seen <= stay.last_seen; };
  return !record.identity.uuid.empty() && record.stays.size() <= kMaxCardStays &&
         record.fatal_faults.size() <= kMaxFatalFaults &&
         std::ranges::all_of(record.stays, is_ordered);
}

/// Returns the number for a change to a record, or 0 if the record's UUID has never had a fault.
Result<std::int64_t> NumberChange(RecordTransaction& transaction, const CardRecord& record,
                                  const std::string& uuid) {
  if (IsMadeUpUuid(record.identity.uuid)) return 0;
  const std::int64_t had_faults = TRY(transaction.sql.Integer(
      "UPDATE cards SET change = 0 WHERE uuid = ?1 AND change > 0 RETURNING 1",
      {IndexedText(uuid)}));
  return had_faults != 0 || !record.fatal_faults.empty() ? ++transaction.last_id : 0;
}

}  // namespace

Result<bool> StoreCard(RecordTransaction& transaction, const std::string& node,
                       std::string_view bytes) {
  const std::optional<CardRecord> record =
      bytes.size() <= kMaxRecordBytes ? wire::DecodeCardRecord(bytes) : std::nullopt;
  if (!record || !IsSound(*record)) return false;
  const std::string uuid = Lower(record->identity.uuid);
  const std::string serial = Lower(record->serial);
  const std::int64_t created = Milliseconds(record->created_at);
  const std::int64_t earlier_bytes = TRY(transaction.sql.Integer(
      "SELECT length(record) FROM cards WHERE uuid = ?1 AND node = ?2 AND created = ?3",
      {IndexedText(uuid), node, created}));
  // A time in the far future would keep the record from ever being deleted.
  const WallTime time = std::min(std::max(LastHeardOf(*record), record->created_at),
                                 transaction.latest_plausible_time);
  const std::int64_t change = TRY(NumberChange(transaction, *record, uuid));
  const bool has_faults = !record->fatal_faults.empty() || record->new_start_at;
  TRY(transaction.sql.Run(
      "INSERT INTO cards VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (uuid, node, created) "
      "DO UPDATE SET serial = excluded.serial, time = excluded.time, has_faults = "
      "excluded.has_faults, change = excluded.change, record = excluded.record",
      {IndexedText(uuid), node, created, IndexedText(serial), Milliseconds(time),
       has_faults ? 1 : 0, change, Blob{bytes}}));
  transaction.CountRows(earlier_bytes == 0 ? 1 : 0, std::ssize(bytes) - earlier_bytes);
  return true;
}

Result<std::int64_t> DeleteCards(RecordTransaction& transaction, std::int64_t before_ms,
                                 std::int64_t limit) {
  std::int64_t count = 0;
  TRY(transaction.sql.Run(
      "DELETE FROM cards WHERE (uuid, node, created) IN (SELECT uuid, node, created FROM cards "
      "WHERE time < ?1 ORDER BY time LIMIT ?2) RETURNING length(record)",
      {before_ms, limit}, [&](const SqlRow& row) {
        ++count;
        transaction.CountRows(-1, -row.Integer(0));
      }));
  return count;
}

Result<std::vector<CardMatch>> FindCards(store::SqlConnection& sql, const std::string& id) {
  const std::string text = Lower(id);
  const std::string uuid = text.starts_with(kUuidPrefix) ? text : std::string(kUuidPrefix) + text;
  std::vector<CardMatch> matches;
  const auto add = [&](const SqlRow& row) {
    matches.push_back({std::string(row.Bytes(0)), std::string(row.Bytes(1))});
  };
  TRY(sql.Run(
      "SELECT node, uuid FROM cards WHERE uuid IN (?1, ?2) UNION SELECT node, uuid FROM cards "
      "WHERE serial = ?1 ORDER BY 1, 2 LIMIT ?3",
      {Blob{text}, Blob{uuid}, kMaxMatches}, add));
  if (!matches.empty() || uuid.size() < kUuidPrefix.size() + kMinUuidDigits) return matches;
  TRY(sql.Run(
      "SELECT DISTINCT node, uuid FROM cards WHERE uuid > ?1 AND uuid < ?2 ORDER BY 1, 2 LIMIT ?3",
      {Blob{uuid}, Blob{uuid + '\xff'}, kMaxMatches}, add));
  return matches;
}

Result<std::vector<NodeCardRecord>> ReadCardRecords(store::SqlConnection& sql,
                                                    const std::string& uuid,
                                                    const std::string& wanted_node) {
  std::vector<NodeCardRecord> records;
  TRY(sql.Run(
      "SELECT node, record FROM cards WHERE uuid = ?1 ORDER BY node = ?2 DESC, has_faults DESC, "
      "time DESC, node, created LIMIT ?3",
      {Blob{Lower(uuid)}, wanted_node, kMaxRecordsOfUuid}, [&](const SqlRow& row) {
        if (auto record = wire::DecodeCardRecord(row.Bytes(1)))
          records.push_back({std::string(row.Bytes(0)), *std::move(record)});
      }));
  return records;
}

Result<std::vector<FaultyUuid>> ReadFaultyUuids(store::SqlConnection& sql, std::int64_t after,
                                                std::int64_t limit) {
  std::vector<FaultyUuid> uuids;
  TRY(sql.Run(
      "SELECT uuid, change FROM cards WHERE change > 0 AND change > ?1 ORDER BY change LIMIT ?2",
      {after, limit},
      [&](const SqlRow& row) { uuids.push_back({std::string(row.Bytes(0)), row.Integer(1)}); }));
  return uuids;
}

}  // namespace gpuward::server
