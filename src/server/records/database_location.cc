#include "server/records/database_location.h"

#include "store/postgres.h"

namespace gpuward::server {

Result<DatabaseLocation> LocateDatabase(const std::string& text, bool in_arguments,
                                        const std::string& directory) {
  if (text.starts_with("postgresql://") || text.starts_with("postgres://")) {
    if (in_arguments && store::PostgresDatabase::HasPassword(text)) {
      return BadInput("--database: anybody could read a password there with ps",
                      "put it in ~/.pgpass or PGPASSWORD, or the whole URL in GPUWARD_DATABASE");
    }
    return DatabaseLocation{.postgres_url = text};
  }
  if (text.contains("://") || text.contains('='))
    return BadInput("--database: the value is neither a file nor a postgresql:// URL");
  return DatabaseLocation{.sqlite_file = text.empty() ? directory + "/fleet.db" : text};
}

}  // namespace gpuward::server
