#include "server/records/record_connection.h"

#include <mutex>

#include "server/records/record_schema.h"
#include "store/postgres.h"
#include "store/sqlite.h"

namespace gpuward::server {
namespace {

Result<std::unique_ptr<store::SqlConnection>> OpenFile(const std::string& path) {
  // Two connections must not both find the file new, and both create its tables.
  static std::mutex opening;
  const std::scoped_lock lock(opening);
  auto file = TRY(store::SqliteDatabase::Open(path, RecordSchema()));
  TRY(file->MakeWritable(store::SqliteDatabase::CheckFile::kNo));
  // The defaults suit an agent's small file.
  for (const char* setting : {"PRAGMA cache_size = -16384", "PRAGMA wal_autocheckpoint = 4096",
                              "PRAGMA journal_size_limit = 33554432"})
    TRY(file->Run(setting));
  return file;
}

}  // namespace

Result<store::SqlConnection*> RecordConnection::Get() {
  if (!sql_ && is_postgresql_) sql_ = TRY(store::PostgresDatabase::Open(database_, RecordSchema()));
  if (!sql_) sql_ = TRY(OpenFile(RecordFileOf(database_)));
  return sql_.get();
}

}  // namespace gpuward::server
