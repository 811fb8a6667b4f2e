// The tables of the agent's database, and the rules for deleting old data.
#pragma once

#include <cstdint>

#include "model/gpu.h"
#include "store/sqlite.h"

namespace gpuward::agent {

store::SqlSchema HistorySchema();

inline std::int64_t UnixSeconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

/// Deletes daily usage that is older than 400 days, other data that is older than 30 days, and the
/// oldest jobs, events and diagnostic runs if there are too many.
Result<> DeleteExpired(store::SqliteDatabase& database, WallTime now);

/// Deletes the oldest data, finest resolution first, until the database fits in `max_bytes`.
Result<> ShrinkToFit(store::SqliteDatabase& database, std::int64_t max_bytes);

}  // namespace gpuward::agent
