// The `ServerDatabase` of a server that uses SQLite, and plain copies of its files.

#include <unistd.h>

#include "server/backup/file_swap.h"
#include "server/backup/server_database.h"
#include "server/backup/table_loader.h"
#include "store/sqlite.h"

namespace gpuward::server::backup {
namespace {

using store::SqliteDatabase;
using store::SqlSchema;

std::string FileOf(SqlSchema schema, const std::string& fleet_file) {
  const bool is_fleet = schema.application_id == FleetSchema().application_id;
  return is_fleet ? fleet_file : RecordFileOf(fleet_file);
}

/// In write-ahead mode a reader keeps one snapshot until it closes, and never blocks the writer.
Result<> ReadSnapshot(SqliteDatabase& file, const SourceVisitor& visit) {
  TRY(file.Script("BEGIN; SELECT count(*) FROM sqlite_master"));
  return visit(TablesOf(file, SqlDialect::kSqlite, TRY(file.Integer("PRAGMA user_version"))));
}

Result<> WriteNewFile(const std::string& path, SqlSchema schema, const TableSource& source) {
  const auto file = TRY(SqliteDatabase::Open(path, schema));
  // A file that is not completed is thrown away, so it needs no journal.
  TRY(file->Script(
      "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384"));
  TRY(file->Transact(true, [&]() -> Result<> {
    TRY(LoadTables(*file, schema, source));
    return file->Script(fmt::format("PRAGMA user_version = {}; PRAGMA application_id = {}",
                                    schema.migrations.size(), schema.application_id));
  }));
  // A server could not switch to this mode while a backup reads the file.
  return file->Script("PRAGMA journal_mode = WAL");
}

class SqliteFiles final : public ServerDatabase {
 public:
  explicit SqliteFiles(std::string fleet_file) : path_(std::move(fleet_file)) {}

  std::string Name() const override { return path_; }

  Result<> Read(SqlSchema schema, const SourceVisitor& visit) override {
    TRY(CheckNoSwapIsPending(path_));
    const std::string path = FileOf(schema, path_);
    if (access(path.c_str(), F_OK) != 0)
      return errno == ENOENT ? visit({}) : FailWithErrno("cannot open {}", path);
    return ReadSnapshot(*TRY(SqliteDatabase::Open(path, schema)), visit);
  }

  Result<> Lock() override {
    lock_ = TRY(LockAndFinishSwap(path_, "stop the server first, or use --dry-run"));
    return {};
  }

  Result<std::vector<std::string>> Replace(const TableSource& fleet,
                                           const TableSource& records) override {
    const SwappedFiles files = SwappedFilesOf(path_);
    Result<> staged = WriteNewFile(files.fleet.staged, FleetSchema(), fleet);
    if (staged) staged = WriteNewFile(files.records.staged, RecordSchema(), records);
    if (!staged) {
      DiscardStagedFiles(path_);
      return Failure(staged.error());
    }
    TRY(CommitSwap(path_));
    std::vector kept{files.fleet.replaced, files.records.replaced};
    std::erase_if(kept, [](const std::string& file) { return !Exists(file); });
    return kept;
  }

 private:
  std::string path_;
  Fd lock_;
};

class SqliteCopy final : public FleetSource {
 public:
  explicit SqliteCopy(std::string fleet_file) : path_(std::move(fleet_file)) {}

  Result<> Check(SqlSchema schema) const {
    const std::string path = FileOf(schema, path_);
    if (!Exists(path)) return {};
    const auto file = TRY(SqliteDatabase::OpenCopy(path, schema));
    // SQLite reads the missing end of a last page as zeros.
    if (ReadFileStamp(path).size % TRY(file->Integer("PRAGMA page_size")) != 0)
      return file->MarkDamaged("it ends too early");
    std::string verdict;
    TRY(file->Run("PRAGMA integrity_check(1)", {},
                  [&](const store::SqlRow& row) { verdict = row.Bytes(0); }));
    if (verdict != "ok") return file->MarkDamaged(verdict.substr(verdict.rfind('\n') + 1));
    return {};
  }

  Result<> Read(SqlSchema schema, const SourceVisitor& visit) override {
    const std::string path = FileOf(schema, path_);
    if (!Exists(path)) return visit({});
    return ReadSnapshot(*TRY(SqliteDatabase::OpenCopy(path, schema)), visit);
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<ServerDatabase> OpenSqliteFiles(const std::string& fleet_file) {
  return std::make_unique<SqliteFiles>(fleet_file);
}

Result<std::unique_ptr<FleetSource>> OpenSqliteCopy(const std::string& fleet_file) {
  auto copy = std::make_unique<SqliteCopy>(fleet_file);
  for (const SqlSchema schema : ServerSchemas()) {
    // SQLite's own hints are about a file that a program runs on.
    if (const Result<> checked = copy->Check(schema); !checked)
      return Fail(checked.error().message, "restore another backup");
  }
  return copy;
}

}  // namespace gpuward::server::backup
