// Deletes the server's old records, by their age and to stay within a size. It blocks on the
// database.
#pragma once

#include "server/records/record_connection.h"

namespace gpuward::server {

struct RecordLimits {
  std::chrono::days keep_for{400};
  std::int64_t max_bytes = std::int64_t{20} << 30;
};

/// Deletes a few of the records that are beyond the limits, so that new records never wait long.
/// Returns whether it deleted any, in which case it should be called again.
Result<bool> DeleteSomeOldRecords(store::SqlConnection& sql, const RecordLimits& limits,
                                  WallTime now);

}  // namespace gpuward::server
