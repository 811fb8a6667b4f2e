#include "server/backup/schema_layout.h"

#include <optional>

#include "store/sqlite.h"

namespace gpuward::server::backup {
namespace {

std::optional<ColumnType> TypeNamed(std::string_view name) {
  if (name == "INTEGER" || name == "BIGINT") return ColumnType::kInteger;
  if (name == "TEXT") return ColumnType::kText;
  if (name == "BYTEA") return ColumnType::kBlob;
  return std::nullopt;
}

}  // namespace

Result<SchemaLayout> LayoutOf(store::SqlSchema schema, std::size_t version) {
  if (version > schema.migrations.size())
    return Fail(
        fmt::format("the database has format version {}, which is from a later release", version),
        "run that release");
  const auto sql = TRY(store::SqliteDatabase::OpenTemporary());
  for (const std::string_view migration : schema.migrations.first(version))
    TRY(sql->Script(std::string(migration)));

  SchemaLayout layout;
  std::string unsupported;
  TRY(
      sql->Run("SELECT t.name, c.name, upper(c.type), c.\"notnull\" OR c.pk FROM sqlite_master t, "
               "pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY t.rowid, c.cid",
               {}, [&](const store::SqlRow& row) {
                 if (layout.tables.empty() || layout.tables.back().name != row.Bytes(0))
                   layout.tables.push_back({std::string(row.Bytes(0))});
                 const std::optional<ColumnType> type = TypeNamed(row.Bytes(2));
                 if (!type || row.Integer(3) == 0)
                   unsupported = fmt::format("{}.{}", row.Bytes(0), row.Bytes(1));
                 layout.tables.back().columns.emplace_back(row.Bytes(1));
                 layout.tables.back().types.push_back(type.value_or(ColumnType::kBlob));
               }));
  if (!unsupported.empty())
    return Fail(
        fmt::format("a backup cannot hold the column {}, because it may be NULL or is not "
                    "INTEGER, BIGINT, TEXT or BYTEA",
                    unsupported));
  TRY(sql->Run("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL", {},
               [&](const store::SqlRow& row) {
                 layout.indexes.push_back({std::string(row.Bytes(0)), std::string(row.Bytes(1))});
               }));
  return layout;
}

}  // namespace gpuward::server::backup
