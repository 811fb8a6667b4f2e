// The interfaces through which backups and databases are read alike, and the reading of a
// database's tables. Rows pass in small batches, so that memory does not grow with the tables.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "server/backup/schema_layout.h"

namespace gpuward::server::backup {

/// Receives a batch of whole rows, as one list in the encoding of value_encoding.h.
using RowsVisitor = std::function<Result<>(std::string_view rows)>;

/// The tables of one schema.
struct TableSource {
  /// How many of the schema's migrations the tables have had. It is 0 if there are no tables.
  std::size_t version = 0;
  std::function<Result<>(const Table&, const RowsVisitor&)> read_rows = {};
  std::function<Result<std::int64_t>(const std::string& table)> count_rows = {};
};

using SourceVisitor = std::function<Result<>(const TableSource&)>;

/// A backup, or a server's database.
class FleetSource {
 public:
  virtual ~FleetSource() = default;

  /// Calls `visit` with a consistent snapshot of the schema's tables. Changes nothing.
  virtual Result<> Read(store::SqlSchema schema, const SourceVisitor& visit) = 0;
};

enum class SqlDialect : std::uint8_t { kSqlite, kPostgres };

/// Reads through `sql`, which must outlive the result. PostgreSQL needs an open transaction.
TableSource TablesOf(store::SqlConnection& sql, SqlDialect dialect, std::size_t version);

}  // namespace gpuward::server::backup
