#include "agent/history/card_table.h"

#include <algorithm>

#include "agent/history/schema.h"
#include "wire/records/card_records.h"
#include "wire/records/records.h"

namespace gpuward::agent {
namespace {

using store::SqlRow;
using wire::RecordKind;

std::int64_t Nanoseconds(WallTime time) {
  return time.time_since_epoch() / std::chrono::nanoseconds(1);
}

}  // namespace

Result<StoredCards> ReadCards(store::SqlConnection& database, bool has_table) {
  StoredCards stored;
  if (has_table) {
    TRY(database.Run("SELECT record FROM cards ORDER BY serial", {}, [&](const SqlRow& row) {
      if (auto record = wire::DecodeCardRecord(row.Bytes(0)))
        stored.records.push_back(*std::move(record));
    }));
  }
  if (!stored.records.empty()) return stored;
  TRY(database.Run(
      "SELECT gpu, record FROM summaries WHERE seconds = 86400 AND part = '' ORDER BY start, era",
      {}, [&](const SqlRow& row) {
        const auto day = wire::DecodeRecord<Usage>(row.Bytes(1));
        if (day && day->seconds > 0)
          stored.earlier_stays[std::string(row.Bytes(0))].push_back({"", day->first, day->last});
      }));
  return stored;
}

Result<> WriteCard(store::SqlConnection& database, const CardChange& change) {
  const CardRecord& record = change.record;
  const RecordKey key{RecordKind::kCard, Nanoseconds(record.created_at), record.identity.uuid};
  TRY(database.Run(
      "INSERT INTO cards VALUES (NULL, ?1, ?2, ?3, 0, ?4) ON CONFLICT (gpu, created_ns) DO UPDATE "
      "SET last = ?3, record = ?4",
      {key.name, key.number, UnixSeconds(LastHeardOf(record)), store::Blob{wire::Encode(record)}}));
  return change.is_for_server ? NoteChange(database, key) : Result<>();
}

Result<> RestartCards(store::SqlConnection& database) {
  std::vector<RecordKey> keys;
  TRY(database.Run("UPDATE cards SET sent_from_ns = ? RETURNING created_ns, gpu",
                   {Nanoseconds(std::chrono::system_clock::now())}, [&](const SqlRow& row) {
                     keys.push_back({RecordKind::kCard, row.Integer(0), std::string(row.Bytes(1))});
                   }));
  for (const RecordKey& key : keys) TRY(NoteChange(database, key));
  return {};
}

Result<std::optional<std::string>> ExportCard(store::SqlConnection& database,
                                              const RecordKey& key) {
  std::optional<CardRecord> record;
  WallTime from;
  TRY(database.Run("SELECT record, sent_from_ns FROM cards WHERE gpu = ? AND created_ns = ?",
                   {key.name, key.number}, [&](const SqlRow& row) {
                     record = wire::DecodeCardRecord(row.Bytes(0));
                     from += std::chrono::nanoseconds(row.Integer(1));
                   }));
  if (!record) return std::nullopt;
  record->elsewhere = {};
  std::vector<CardStay>& stays = record->stays;
  if (record->is_present && !stays.empty())
    stays.back().last_seen = std::max(stays.back().last_seen, from);
  std::erase_if(stays, [&](const CardStay& stay) { return stay.last_seen < from; });
  for (CardStay& stay : stays) stay.first_seen = std::max(stay.first_seen, from);
  if (stays.empty() && from != WallTime()) return std::nullopt;
  return wire::Encode(*record);
}

}  // namespace gpuward::agent
