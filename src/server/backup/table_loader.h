// Fills a database from a `TableSource`. The tables are created as they were at the source's
// version, filled, and then migrated, so an old backup gets the same upgrade as an old database.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "server/backup/table_source.h"

namespace gpuward::server::backup {

/// Call it in a transaction, on a database that has none of the schema's tables. The caller records
/// the schema's version.
Result<> LoadTables(store::SqlConnection& sql, store::SqlSchema schema, const TableSource& source);

/// Returns a temporary database with the schema's present tables. If `only` is given, all the other
/// tables are left empty.
Result<std::unique_ptr<store::SqlConnection>> LoadTemporary(
    store::SqlSchema schema, const TableSource& source,
    const std::optional<std::set<std::string>>& only = std::nullopt);

}  // namespace gpuward::server::backup
