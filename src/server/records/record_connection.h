// A connection to the database of records, which is opened when it is first needed. A server
// therefore starts, and serves its fleet, even while that database cannot be opened. Use a
// connection from one thread at a time.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/gpu.h"
#include "store/connection.h"

namespace gpuward::server {

/// The unit of the times in the server's databases.
inline std::int64_t Milliseconds(WallTime time) {
  return time.time_since_epoch() / std::chrono::milliseconds(1);
}

class RecordConnection {
 public:
  /// `database` is a postgresql:// URL if `is_postgresql`, and else the fleet's SQLite file.
  RecordConnection(std::string database, bool is_postgresql)
      : database_(std::move(database)), is_postgresql_(is_postgresql) {}

  /// The result is never null, and is valid for as long as this object is.
  Result<store::SqlConnection*> Get();

 private:
  std::string database_;
  bool is_postgresql_;
  std::unique_ptr<store::SqlConnection> sql_;
};

}  // namespace gpuward::server
