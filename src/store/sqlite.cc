#include "store/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward::store {
namespace {

constexpr int kTimeoutMilliseconds = 2000;

constexpr const char* kSettings =
    "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 128; PRAGMA journal_size_limit = "
    "524288";

struct ParameterBinder {
  int operator()(std::int64_t number) const {
    return sqlite3_bind_int64(statement, position, number);
  }
  int operator()(std::string_view text) const {
    // SQLite would bind a null pointer as NULL.
    return sqlite3_bind_text64(statement, position, text.empty() ? "" : text.data(), text.size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, position, blob.bytes.empty() ? "" : blob.bytes.data(),
                               blob.bytes.size(), SQLITE_STATIC);
  }

  sqlite3_stmt* statement;
  int position;
};

class SteppedRow final : public SqlRow {
 public:
  explicit SteppedRow(sqlite3_stmt* statement) : statement_(statement) {}

  std::int64_t Integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }

  std::string_view Bytes(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

/// Opens the file and reads its schema. Returns SQLite's extended status.
int Connect(const std::string& path, const char* locking, sqlite3*& handle,
            int flags = SQLITE_OPEN_READWRITE) {
  if (sqlite3_open_v2(path.c_str(), &handle, flags, nullptr) != SQLITE_OK)
    return sqlite3_extended_errcode(handle);
  sqlite3_busy_timeout(handle, kTimeoutMilliseconds);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  // Keeping the -wal and -shm files lets the database be opened again on a full disk.
  int keep = 1;
  sqlite3_file_control(handle, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
  for (const char* sql : {locking, "PRAGMA cache_size = -256", "SELECT 1 FROM sqlite_master"}) {
    if (sqlite3_exec(handle, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
      return sqlite3_extended_errcode(handle);
  }
  return SQLITE_OK;
}

}  // namespace

Result<std::unique_ptr<SqliteDatabase>> SqliteDatabase::Open(const std::string& path,
                                                             SqlSchema schema) {
  // SQLite would create the file readable by everybody. The -wal and -shm files get the same mode.
  if (!Exists(path)) TRY(gpuward::Open(path, O_WRONLY | O_CREAT, 0600));
  std::unique_ptr<SqliteDatabase> database(new SqliteDatabase(path, schema));
  sqlite3*& handle = database->handle_;
  int status = Connect(path, "PRAGMA locking_mode = NORMAL", handle);
  if (status == SQLITE_IOERR_SHMSIZE || status == SQLITE_IOERR_SHMOPEN) {
    // The disk has no room to recreate the -shm file. With an exclusive lock, SQLite needs none.
    sqlite3_close(handle);
    status = Connect(path, "PRAGMA locking_mode = EXCLUSIVE", handle);
  }
  if (status != SQLITE_OK) return database->LastError();
  TRY(database->ReadVersion());
  return database;
}

Result<std::unique_ptr<SqliteDatabase>> SqliteDatabase::OpenCopy(const std::string& path,
                                                                 SqlSchema schema) {
  std::string uri = "file:";
  for (const char byte : path) uri += '%' + Hex({&byte, 1});
  // For an immutable file, SQLite creates no -wal and -shm files, but it also ignores their
  // content.
  if (ReadFileStamp(RealPath(path) + "-wal").size == 0) uri += "?immutable=1";
  std::unique_ptr<SqliteDatabase> database(new SqliteDatabase(path, schema));
  if (Connect(uri, "PRAGMA locking_mode = NORMAL", database->handle_,
              SQLITE_OPEN_READONLY | SQLITE_OPEN_URI) != SQLITE_OK)
    return database->LastError();
  TRY(database->ReadVersion());
  return database;
}

Result<std::unique_ptr<SqliteDatabase>> SqliteDatabase::OpenTemporary() {
  std::unique_ptr<SqliteDatabase> database(
      new SqliteDatabase("a temporary file in $TMPDIR or /var/tmp", {}));
  if (Connect("", "PRAGMA locking_mode = EXCLUSIVE", database->handle_) != SQLITE_OK)
    return database->LastError();
  return database;
}

Result<> SqliteDatabase::ReadVersion() {
  const std::int64_t version = TRY(Integer("PRAGMA user_version"));
  const bool blank = TRY(Integer("SELECT count(*) FROM sqlite_master")) == 0;
  if (!blank && TRY(Integer("PRAGMA application_id")) != schema_.application_id) {
    return Fail(path_ + " is another program's database", "move the file away");
  }
  if (version < 0 || version > std::ssize(schema_.migrations)) {
    return Fail(
        fmt::format("{} has format version {}, which is from a later release", path_, version),
        "run that release, or move the file away");
  }
  version_ = version;
  return {};
}

SqliteDatabase::~SqliteDatabase() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  if (writable_ && !damaged_)
    sqlite3_db_config(handle_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  sqlite3_close(handle_);
}

Result<> SqliteDatabase::MakeWritable(CheckFile check) {
  if (writable_) return {};
  std::string verdict = "ok";
  if (check == CheckFile::kYes)
    TRY(Run("PRAGMA quick_check(1)", {}, [&](const SqlRow& row) { verdict = row.Bytes(0); }));
  if (verdict != "ok") return MarkDamaged(verdict.substr(verdict.rfind('\n') + 1));
  // This setting takes effect only in an empty file. In any other file it would be a needless
  // write, which fails on a full disk.
  if (version_ == 0) TRY(Script("PRAGMA auto_vacuum = INCREMENTAL"));
  TRY(Script(kSettings));
  for (; version_ < schema_.migrations.size(); ++version_) {
    TRY(Transact(true, [&] {
      return Script(fmt::format("{}; PRAGMA user_version = {}; PRAGMA application_id = {}",
                                schema_.migrations[version_], version_ + 1,
                                schema_.application_id));
    }));
  }
  writable_ = true;
  return {};
}

Result<> SqliteDatabase::RunWithList(std::string_view sql, std::span<const SqlValue> values,
                                     const std::function<void(const SqlRow&)>& each) {
  if (damaged_) return MarkDamaged("an earlier operation found the damage");
  const auto known = statements_.find(sql);
  sqlite3_stmt*& statement =
      known == statements_.end() ? statements_[std::string(sql)] : known->second;
  if (!statement && sqlite3_prepare_v2(handle_, sql.data(), static_cast<int>(sql.size()),
                                       &statement, nullptr) != SQLITE_OK) {
    return LastError();
  }
  for (int position = 0; const SqlValue& value : values)
    std::visit(ParameterBinder{statement, ++position}, value);
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    if (each) each(SteppedRow(statement));
  }
  Result<> outcome = status == SQLITE_DONE ? Result<>() : LastError();
  sqlite3_reset(statement);
  return outcome;
}

Result<> SqliteDatabase::Transact(bool durable, const std::function<Result<>()>& body) {
  TRY(Script(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL"));
  TRY(Run("BEGIN IMMEDIATE"));
  Result<> outcome = body();
  if (outcome) outcome = Run("COMMIT");
  if (!outcome) sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
  return outcome;
}

Result<std::int64_t> SqliteDatabase::BytesInUse() {
  const std::int64_t pages =
      TRY(Integer("PRAGMA page_count")) - TRY(Integer("PRAGMA freelist_count"));
  return pages * TRY(Integer("PRAGMA page_size"));
}

Result<> SqliteDatabase::Script(const std::string& sql) {
  if (damaged_) return MarkDamaged("an earlier operation found the damage");
  if (sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    return LastError();
  return {};
}

Failure SqliteDatabase::LastError() {
  const int code = sqlite3_errcode(handle_);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return MarkDamaged(sqlite3_errmsg(handle_));
  if (code == SQLITE_FULL || (code == SQLITE_IOERR && sqlite3_system_errno(handle_) == ENOSPC)) {
    return Fail(fmt::format("cannot write {}: the disk is full", path_), "free some disk space");
  }
  return Fail(fmt::format("cannot use {}: {}", path_, sqlite3_errmsg(handle_)));
}

Failure SqliteDatabase::MarkDamaged(std::string_view what) {
  damaged_ = true;
  return Failure(Error{
      .message = fmt::format("{} is damaged ({})", path_, what),
      .hint =
          "stop gpuward, move the file and its -wal and -shm files away, and start gpuward again",
      .system_code = EUCLEAN});
}

}  // namespace gpuward::store
