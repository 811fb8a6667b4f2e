// Stores the batches of records that nodes send, and remembers how far each node's change log has
// been stored. These functions block on the database.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/records/record_connection.h"
#include "wire/fleet/messages.h"

namespace gpuward::server {

struct NodeBatch {
  std::string node;
  wire::RecordBatch batch;
};

/// Stores the batches in one transaction, and returns the position that each node's log has then
/// reached. A batch that does not start at the stored position is left out.
Result<std::vector<std::int64_t>> StoreBatches(store::SqlConnection& sql,
                                               std::span<const NodeBatch> batches, WallTime now);

/// One change log of one node. A node starts another log whenever it loses its database.
struct RecordLog {
  std::int64_t id = 0;
  std::string node;
  WallTime stored_at;  ///< When the log's last batch was stored.
  bool simulated = false;
};

/// Returns the logs of all nodes, or of one node if `node` is not empty.
Result<std::vector<RecordLog>> ReadRecordLogs(store::SqlConnection& sql,
                                              const std::string& node = {});

}  // namespace gpuward::server
