// The transaction in which records are added or deleted. Only one replica at a time can have such a
// transaction open, so no other replica changes a row between a read and a write. These functions
// block on the database.
#pragma once

#include <functional>

#include "server/records/record_connection.h"

namespace gpuward::server {

struct RecordTransaction {
  /// Counts added rows, and the bytes of their blobs. Both numbers are negative for deleted rows.
  void CountRows(std::int64_t rows, std::int64_t value_bytes);

  store::SqlConnection& sql;
  WallTime now;
  /// An estimate of the space that all records take. PostgreSQL's own figure cannot serve, because
  /// it does not fall when rows are deleted.
  std::int64_t bytes = 0;
  std::int64_t last_id = 0;  ///< The highest ID that a job or a log has been given.
  /// A later time than this comes from a wrong clock. This limit also follows the latest day of the
  /// stored usage, so that a server whose clock has jumped back neither drops nor backdates
  /// records.
  WallTime latest_plausible_time = {};
};

/// A power cut may lose the transaction. Nothing is lost by that, because the nodes' positions are
/// lost with it, and the nodes then send the same records again.
Result<> InRecordTransaction(store::SqlConnection& sql, WallTime now,
                             const std::function<Result<>(RecordTransaction&)>& body);

/// Cuts a node's text to a length that fits into an index.
store::Blob IndexedText(const std::string& text);

}  // namespace gpuward::server
