// A server's whole database, as a backup reads it and a restore replaces it. Reading never migrates
// the database, which a running server of an older release may still be using.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "server/backup/table_source.h"
#include "server/records/database_location.h"
#include "server/records/fleet_store.h"
#include "server/records/record_schema.h"

namespace gpuward::server::backup {

inline std::array<store::SqlSchema, 2> ServerSchemas() { return {FleetSchema(), RecordSchema()}; }

class ServerDatabase : public FleetSource {
 public:
  /// Returns a name for messages, which never has a password in it.
  virtual std::string Name() const = 0;

  /// Fails if a server uses the database. Otherwise no server can start on it while this object
  /// exists.
  virtual Result<> Lock() = 0;

  /// Replaces all tables, or none if it fails. Call `Lock` first. Returns the files, if any, in
  /// which the old database has been kept.
  virtual Result<std::vector<std::string>> Replace(const TableSource& fleet,
                                                   const TableSource& records) = 0;
};

/// The files need not exist, and are not created until they are replaced.
std::unique_ptr<ServerDatabase> OpenSqliteFiles(const std::string& fleet_file);

/// Opens a plain copy of a fleet's file, with the records' file if that is beside it. Fails if
/// either is damaged.
Result<std::unique_ptr<FleetSource>> OpenSqliteCopy(const std::string& fleet_file);

Result<std::unique_ptr<ServerDatabase>> OpenPostgresTables(const std::string& url);

inline Result<std::unique_ptr<ServerDatabase>> OpenServerDatabase(
    const DatabaseLocation& location) {
  if (location.postgres_url.empty()) return OpenSqliteFiles(location.sqlite_file);
  return OpenPostgresTables(location.postgres_url);
}

}  // namespace gpuward::server::backup
