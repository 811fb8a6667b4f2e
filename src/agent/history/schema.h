// The database's tables, and what is thrown out of them.
#pragma once

#include <cstdint>

#include "model/gpu.h"
#include "store/database.h"

namespace gpuward::agent {

store::Schema TheSchema();

inline std::int64_t UnixSeconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

/// Removes what is older than 30 days, and jobs and events beyond their numbers.
Result<> Expire(store::Database& database, WallTime now);

/// Removes the oldest and finest of what is left until the file is small enough.
Result<> Fit(store::Database& database, std::int64_t most_bytes);

}  // namespace gpuward::agent
