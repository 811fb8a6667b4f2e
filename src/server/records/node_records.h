// The records that the server stores as they come, and finds again by their node and time: events,
// diagnostic runs and each day's summary of a node's GPUs. These functions block on the database.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/diagnostic.h"
#include "server/records/record_transaction.h"
#include "usage/summary.h"
#include "wire/records/shared_records.h"

namespace gpuward::server {

/// Stores a record in place of any earlier copy. Returns false if the bytes are damaged, or if the
/// kind is not known.
Result<bool> StoreNodeRecord(RecordTransaction& transaction, const std::string& node,
                             wire::RecordKind kind, std::string_view bytes);

/// Deletes up to `limit` records of one kind from before a time, oldest first. Returns their
/// number.
Result<std::int64_t> DeleteNodeRecords(RecordTransaction& transaction, wire::RecordKind kind,
                                       std::int64_t before_ms, std::int64_t limit);

/// Selects some of the records of one node.
struct NodeRecordFilter {
  std::string node;
  WallTime from = {};
  WallTime to = WallTime::max();
  std::vector<std::string> uuids = {};  ///< An empty list matches any GPU, and the node itself.
};

/// Returns the first `limit` events after the ID `after`, or without that ID the last `limit`. The
/// oldest comes first.
Result<std::vector<Event>> ReadEvents(store::SqlConnection& sql, const NodeRecordFilter& filter,
                                      std::optional<std::int64_t> after, std::size_t limit);

/// Returns the latest few thousand events of the filter's one GPU, newest first.
Result<std::vector<Event>> ReadEventsOfGpu(store::SqlConnection& sql,
                                           const NodeRecordFilter& filter);

/// Calls `each` with the runs that started in the filter's period, newest first, until it returns
/// false. A run must have one of the filter's GPUs, and its other GPUs are left out.
Result<> ForEachDiagRun(store::SqlConnection& sql, const NodeRecordFilter& filter,
                        const std::function<bool(DiagReport)>& each);

Result<std::optional<DiagReport>> FindDiagRun(store::SqlConnection& sql, const std::string& node,
                                              const std::string& id);

/// Returns the GPUs' use and faults on the UTC days that the filter's period touches. The accounts
/// have only their UUIDs.
Result<UsageSummary> ReadGpuDays(store::SqlConnection& sql, const NodeRecordFilter& filter);

}  // namespace gpuward::server
