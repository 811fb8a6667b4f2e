// Finds out which tables, columns and indexes a schema has, by running its migrations on a
// temporary database. A new table or column therefore gets into backups with no change here.
#pragma once

#include <string>
#include <vector>

#include "store/connection.h"

namespace gpuward::server::backup {

enum class ColumnType : std::uint8_t { kInteger, kText, kBlob };

struct Table {
  std::string name;
  std::vector<std::string> columns = {};
  std::vector<ColumnType> types = {};  ///< The type of each column.
};

struct Index {
  std::string name;
  std::string definition;  ///< The statement that creates the index.
};

struct SchemaLayout {
  std::vector<Table> tables;
  std::vector<Index> indexes;  ///< The indexes of primary keys and UNIQUE columns are left out.
};

/// Returns the layout after the first `version` migrations. Fails on a column that may be NULL or
/// has a type that a backup cannot hold, and on a version that is from a later release.
Result<SchemaLayout> LayoutOf(store::SqlSchema schema, std::size_t version);

}  // namespace gpuward::server::backup
