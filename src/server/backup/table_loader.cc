#include "server/backup/table_loader.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/text/strings.h"
#include "server/backup/value_encoding.h"
#include "store/sqlite.h"

namespace gpuward::server::backup {
namespace {

constexpr std::size_t kMaxRowsPerInsert = 128;

std::string InsertStatement(const Table& table, std::size_t rows) {
  std::string sql = fmt::format(R"(INSERT INTO "{}" ("{}") VALUES ()", table.name,
                                Join(table.columns, R"(", ")"));
  for (std::size_t value = 0; value < rows * table.columns.size(); ++value) {
    if (value > 0) sql += value % table.columns.size() == 0 ? "), (" : ", ";
    sql += fmt::format("?{}", value + 1);
  }
  return sql + ")";
}

Result<> LoadTable(store::SqlConnection& sql, const Table& table, const TableSource& source) {
  // A migration may have inserted a first row, which the source has too.
  TRY(sql.Script(fmt::format(R"(DELETE FROM "{}")", table.name)));
  const std::size_t width = table.columns.size();
  std::map<std::size_t, std::string> inserts;  // Maps a number of rows to its statement.
  return source.read_rows(table, [&](std::string_view bytes) -> Result<> {
    const auto values = DecodeValues(bytes);
    if (!values || values->size() % width != 0)
      return Fail(fmt::format("the rows of the table {} are malformed", table.name));
    for (std::span rest(*values); !rest.empty();) {
      // The connection keeps every different statement, so only powers of two are used.
      const std::size_t rows = std::bit_floor(std::min(rest.size() / width, kMaxRowsPerInsert));
      if (!inserts.contains(rows)) inserts[rows] = InsertStatement(table, rows);
      TRY(sql.RunWithList(inserts[rows], rest.first(rows * width), {}));
      rest = rest.subspan(rows * width);
    }
    return {};
  });
}

}  // namespace

Result<> LoadTables(store::SqlConnection& sql, store::SqlSchema schema, const TableSource& source) {
  const SchemaLayout layout = TRY(LayoutOf(schema, source.version));
  for (const std::string_view migration : schema.migrations.first(source.version))
    TRY(sql.Script(std::string(migration)));
  // Building an index at the end is much faster than updating it for each row.
  for (const Index& index : layout.indexes)
    TRY(sql.Script(fmt::format(R"(DROP INDEX "{}")", index.name)));
  for (const Table& table : layout.tables) TRY(LoadTable(sql, table, source));
  for (const Index& index : layout.indexes) TRY(sql.Script(index.definition));
  for (const std::string_view migration : schema.migrations.subspan(source.version))
    TRY(sql.Script(std::string(migration)));
  return {};
}

Result<std::unique_ptr<store::SqlConnection>> LoadTemporary(
    store::SqlSchema schema, const TableSource& source,
    const std::optional<std::set<std::string>>& only) {
  const TableSource chosen{
      source.version, [&](const Table& table, const RowsVisitor& visit) {
        return !only || only->contains(table.name) ? source.read_rows(table, visit) : Result<>();
      }};
  std::unique_ptr<store::SqlConnection> sql = TRY(store::SqliteDatabase::OpenTemporary());
  TRY(sql->Script("PRAGMA cache_size = -4096"));
  TRY(sql->Transact(false, [&] { return LoadTables(*sql, schema, chosen); }));
  return sql;
}

}  // namespace gpuward::server::backup
