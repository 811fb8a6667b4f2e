// A SQLite file with a versioned schema. One thread at a time may use it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "store/connection.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuward::store {

class SqliteDatabase final : public SqlConnection {
 public:
  /// Creates the file if it is missing, and writes nothing to an existing file. Fails if the file
  /// is damaged, belongs to another program or comes from a later release.
  static Result<std::unique_ptr<SqliteDatabase>> Open(const std::string& path, SqlSchema schema);

  /// Is like `Open` for a copy that is only read, and that may be on a read-only file system.
  static Result<std::unique_ptr<SqliteDatabase>> OpenCopy(const std::string& path,
                                                          SqlSchema schema);

  /// Opens an empty database that lasts as long as the object. Whatever does not fit in its cache
  /// goes to a file that has no name.
  static Result<std::unique_ptr<SqliteDatabase>> OpenTemporary();

  /// Whether the error says that a file is damaged.
  static bool IsDamage(const Error& error) { return error.system_code == EUCLEAN; }

  SqliteDatabase(const SqliteDatabase&) = delete;
  SqliteDatabase& operator=(const SqliteDatabase&) = delete;
  ~SqliteDatabase() override;

  /// Returns how many migrations have been applied, which is 0 for a new file.
  std::size_t Version() const { return version_; }

  /// The check reads the whole file. Without it, damage is found by the statement that meets it.
  enum class CheckFile : bool { kNo, kYes };

  /// Checks the file for damage, and then migrates it. Call this before any write.
  Result<> MakeWritable(CheckFile check = CheckFile::kYes);

  /// Once damage has been found, every call fails, and nothing more is written to the file.
  bool IsDamaged() const { return damaged_; }

  /// Marks the file as damaged and returns the error. Use it for a record that cannot be decoded.
  Failure MarkDamaged(std::string_view what);

  Result<> RunWithList(std::string_view sql, std::span<const SqlValue> values,
                       const std::function<void(const SqlRow&)>& each) override;
  Result<> Script(const std::string& sql) override;
  Result<> Transact(bool durable, const std::function<Result<>()>& body) override;

  /// Returns the size of the file without its free pages.
  Result<std::int64_t> BytesInUse();

  /// Returns the free pages to the file system.
  Result<> ReleaseFreePages() { return Script("PRAGMA incremental_vacuum"); }

 private:
  SqliteDatabase(std::string path, SqlSchema schema) : path_(std::move(path)), schema_(schema) {}

  Result<> ReadVersion();
  Failure LastError();

  std::string path_;
  SqlSchema schema_;
  sqlite3* handle_ = nullptr;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;
  std::size_t version_ = 0;
  bool writable_ = false;
  bool damaged_ = false;
};

}  // namespace gpuward::store
