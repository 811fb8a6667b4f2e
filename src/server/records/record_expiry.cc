#include "server/records/record_expiry.h"

#include <algorithm>

#include "server/records/card_records.h"
#include "server/records/job_records.h"
#include "server/records/node_records.h"
#include "server/records/usage_records.h"

namespace gpuward::server {
namespace {

using wire::RecordKind;

constexpr std::int64_t kMaxRowsAtOnce = 500;
constexpr std::int64_t kBytesOfLargeRecord = 10'000;
// The GPUs' days answer `stats` for a node that is down, so they reach as far as its own history.
constexpr Day kGpuDaysKept = 31;
constexpr std::chrono::days kMinAgeOfCards{1};

/// The kinds of records that go, oldest first, before any daily usage does.
constexpr std::array kDetails{RecordKind::kJob, RecordKind::kEvent, RecordKind::kDiagRun,
                              RecordKind::kGpuDay};

Result<std::int64_t> DeleteDetails(RecordTransaction& transaction, RecordKind kind,
                                   std::int64_t before_ms, std::int64_t limit) {
  return kind == RecordKind::kJob ? DeleteJobs(transaction, before_ms, limit)
                                  : DeleteNodeRecords(transaction, kind, before_ms, limit);
}

/// Returns the time of the oldest record of a kind, or INT64_MAX if there is none.
Result<std::int64_t> OldestOf(store::SqlConnection& sql, RecordKind kind) {
  std::int64_t oldest = INT64_MAX;
  const auto read = [&](const store::SqlRow& row) { oldest = row.Integer(0); };
  TRY(kind == RecordKind::kJob
          ? sql.Run("SELECT last FROM jobs ORDER BY last LIMIT 1", {}, read)
          : sql.Run("SELECT time FROM node_records WHERE kind = ?1 ORDER BY time LIMIT 1",
                    {std::to_underlying(kind)}, read));
  return oldest;
}

Result<bool> DeleteExpired(RecordTransaction& transaction, const RecordedDays& days,
                           Day days_kept) {
  // A record is old only if a node's clock agrees, so a server's clock that jumps erases nothing.
  const Day today = std::min(DayOf(transaction.now), days.last);
  std::int64_t deleted = 0;
  for (const RecordKind kind : kDetails) {
    const Day kept = kind == RecordKind::kGpuDay ? std::min(days_kept, kGpuDaysKept) : days_kept;
    deleted +=
        TRY(DeleteDetails(transaction, kind, Milliseconds(StartOf(today - kept)), kMaxRowsAtOnce));
  }
  deleted +=
      TRY(DeleteCards(transaction, Milliseconds(StartOf(today - days_kept)), kMaxRowsAtOnce));
  if (days.first < today - days_kept) {
    TRY(DeleteUsageOfDay(transaction, days.first));
    return true;
  }
  // A log must outlast its usage, which a node with a wrong clock can date a year ahead.
  TRY(transaction.sql.Run("DELETE FROM record_logs WHERE stored_at < ?1 RETURNING 1",
                          {Milliseconds(StartOf(today - days_kept - 366))},
                          [&](const store::SqlRow&) { transaction.CountRows(-1, 0); }));
  return deleted > 0;
}

Result<bool> DeleteOldest(RecordTransaction& transaction, const std::optional<RecordedDays>& days,
                          std::int64_t excess_bytes) {
  std::vector<std::pair<std::int64_t, RecordKind>> oldest;
  oldest.reserve(kDetails.size());
  for (const RecordKind kind : kDetails)
    oldest.emplace_back(TRY(OldestOf(transaction.sql, kind)), kind);
  const std::int64_t rows =
      std::clamp<std::int64_t>(excess_bytes / kBytesOfLargeRecord, 1, kMaxRowsAtOnce);
  if (TRY(DeleteDetails(transaction, std::ranges::min(oldest).second, INT64_MAX, rows)) > 0)
    return true;
  // The cards go last, and a card that is still in a node is sent again every few hours.
  if (!days || days->first >= DayOf(transaction.now) - 1)
    return TRY(DeleteCards(transaction, Milliseconds(transaction.now - kMinAgeOfCards), rows)) > 0;
  TRY(DeleteUsageOfDay(transaction, days->first));
  return true;
}

}  // namespace

Result<bool> DeleteSomeOldRecords(store::SqlConnection& sql, const RecordLimits& limits,
                                  WallTime now) {
  bool deleted = false;
  TRY(InRecordTransaction(sql, now, [&](RecordTransaction& transaction) -> Result<> {
    const std::optional<RecordedDays> days = TRY(ReadRecordedDays(sql));
    deleted = days && TRY(DeleteExpired(transaction, *days, limits.keep_for.count()));
    if (!deleted && transaction.bytes > limits.max_bytes)
      deleted = TRY(DeleteOldest(transaction, days, transaction.bytes - limits.max_bytes));
    return {};
  }));
  return deleted;
}

}  // namespace gpuward::server
