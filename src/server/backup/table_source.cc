#include "server/backup/table_source.h"

#include "base/text/strings.h"
#include "server/backup/value_encoding.h"

namespace gpuward::server::backup {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{256} << 10;
constexpr int kRowsPerFetch = 256;

store::SqlValue ValueIn(const store::SqlRow& row, int column, ColumnType type) {
  if (type == ColumnType::kInteger) return row.Integer(column);
  if (type == ColumnType::kText) return row.Bytes(column);
  return store::Blob{row.Bytes(column)};
}

/// libpq holds a statement's whole result in memory, so the rows are fetched through a cursor.
Result<> RunWithCursor(store::SqlConnection& sql, const std::string& cursor,
                       const std::string& query,
                       const std::function<void(const store::SqlRow&)>& each,
                       const Result<>& outcome_so_far) {
  TRY(sql.Script(fmt::format("DECLARE {} NO SCROLL CURSOR FOR {}", cursor, query)));
  const std::string fetch = fmt::format("FETCH {} FROM {}", kRowsPerFetch, cursor);
  for (int fetched = kRowsPerFetch; fetched == kRowsPerFetch && outcome_so_far;) {
    fetched = 0;
    TRY(sql.Run(fetch, {}, [&](const store::SqlRow& row) {
      ++fetched;
      each(row);
    }));
  }
  return sql.Script("CLOSE " + cursor);
}

Result<> ReadRows(store::SqlConnection& sql, SqlDialect dialect, const Table& table,
                  const RowsVisitor& visit) {
  std::string batch;
  Result<> visited;
  const auto add = [&](const store::SqlRow& row) {
    if (!visited) return;
    for (int column = 0; column < std::ssize(table.types); ++column)
      AppendValue(batch, ValueIn(row, column, table.types[column]));
    if (batch.size() < kBatchBytes) return;
    visited = visit(batch);
    batch.clear();
  };
  const std::string query =
      fmt::format(R"(SELECT "{}" FROM "{}")", Join(table.columns, R"(", ")"), table.name);
  TRY(dialect == SqlDialect::kSqlite
          ? sql.Run(query, {}, add)
          : RunWithCursor(sql, "rows_of_" + table.name, query, add, visited));
  return batch.empty() ? visited : visit(batch);
}

}  // namespace

TableSource TablesOf(store::SqlConnection& sql, SqlDialect dialect, std::size_t version) {
  return {version,
          [&sql, dialect](const Table& table, const RowsVisitor& visit) {
            return ReadRows(sql, dialect, table, visit);
          },
          [&sql](const std::string& table) {
            return sql.Integer(fmt::format(R"(SELECT count(*) FROM "{}")", table));
          }};
}

}  // namespace gpuward::server::backup
