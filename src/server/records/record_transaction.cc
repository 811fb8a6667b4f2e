#include "server/records/record_transaction.h"

#include <algorithm>

#include "usage/daily_usage.h"

namespace gpuward::server {
namespace {

// These two allow for the indexes, and for the space that stays unused in each page.
constexpr std::int64_t kBytesPerRow = 400;
constexpr std::int64_t kSpacePerValueBytePercent = 130;

// A pod's namespace and name together have up to 317 bytes.
constexpr std::size_t kMaxIndexedBytes = 320;

}  // namespace

void RecordTransaction::CountRows(std::int64_t rows, std::int64_t value_bytes) {
  bytes += rows * kBytesPerRow + value_bytes * kSpacePerValueBytePercent / 100;
}

Result<> InRecordTransaction(store::SqlConnection& sql, WallTime now,
                             const std::function<Result<>(RecordTransaction&)>& body) {
  return sql.Transact(false, [&]() -> Result<> {
    RecordTransaction transaction{sql, now};
    TRY(sql.Run("UPDATE record_totals SET bytes = bytes RETURNING bytes, last_id", {},
                [&](const store::SqlRow& row) {
                  transaction.bytes = row.Integer(0);
                  transaction.last_id = row.Integer(1);
                }));
    const Day last_day = TRY(sql.Integer("SELECT max(day) FROM node_usage"));
    transaction.latest_plausible_time = std::max(now + std::chrono::days(1), StartOf(last_day + 1));
    TRY(body(transaction));
    return sql.Run("UPDATE record_totals SET bytes = ?1, last_id = ?2",
                   {std::max<std::int64_t>(transaction.bytes, 0), transaction.last_id});
  });
}

store::Blob IndexedText(const std::string& text) {
  return {std::string_view(text).substr(0, kMaxIndexedBytes)};
}

}  // namespace gpuward::server
