// The daily usage in the server's database. Besides each node's entries it keeps their sums over
// all nodes, so that a report about the whole fleet does not have to read every node's. These
// functions block on the database.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "server/records/record_batches.h"
#include "server/records/record_transaction.h"
#include "usage/usage_report.h"

namespace gpuward::server {

/// Stores the entries of one transaction.
class UsageWriter {
 public:
  explicit UsageWriter(RecordTransaction& transaction) : transaction_(transaction) {}

  /// Stores an encoded entry in place of any earlier copy. Returns false if the bytes are damaged.
  Result<bool> Store(std::int64_t log, std::string_view bytes);
  /// Call this once, after the last `Store`.
  Result<> UpdateFleetSums();

 private:
  void AddToFleetSum(Day day, UsageOwner owner, const ExactAmounts& amounts, std::int64_t sign);

  RecordTransaction& transaction_;
  std::map<std::pair<Day, UsageOwner>, ExactAmounts> changes_;
};

/// The first and the last day that have any usage.
struct RecordedDays {
  Day first = 0;
  Day last = 0;
};
Result<std::optional<RecordedDays>> ReadRecordedDays(store::SqlConnection& sql);

Result<> DeleteUsageOfDay(RecordTransaction& transaction, Day day);

/// Adds the usage of the query's days in `logs` to the report. `is_whole_fleet` says that those are
/// all the logs that there are.
Result<> AddStoredUsage(store::SqlConnection& sql, const UsageQuery& query,
                        std::span<const RecordLog> logs, bool is_whole_fleet,
                        UsageReportBuilder& builder);

}  // namespace gpuward::server
