// A SQLite file with a versioned schema. For use by one thread at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuward::store {

struct Blob {
  std::string_view bytes;
};
using Value = std::variant<std::int64_t, std::string_view, Blob>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  std::int64_t Integer(int column) const;
  /// Of text or a blob. They last until the next row.
  std::string_view Bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

struct Schema {
  std::int32_t application_id;
  /// The nth takes a file from version n to n + 1. Never change one that has been released.
  std::span<const std::string_view> migrations;
};

class Database {
 public:
  /// Writes nothing to a file that is there. One that is damaged, is another program's or is from a
  /// later release is refused.
  static Result<std::unique_ptr<Database>> Open(const std::string& path, Schema schema);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// 0 for a new file.
  std::size_t Version() const { return version_; }

  /// Reads the whole file to see that it is sound, and migrates it. Call it before any write.
  Result<> MakeWritable();

  /// Once damage has been found, every call fails, and nothing more is written to the file.
  bool IsDamaged() const { return damaged_; }

  /// For damage that only the caller can see.
  Failure Damage(std::string_view what);

  /// `sql` must be one statement, and a constant: it is compiled once.
  Result<> Run(std::string_view sql, std::initializer_list<Value> values = {},
               const std::function<void(const Row&)>& each = {});

  /// The first column of the last row. 0 if there is none, or if it is null.
  Result<std::int64_t> Integer(std::string_view sql, std::initializer_list<Value> values = {});

  /// All of `body` or none of it. Any commit outlasts a crash, and a `durable` one a power cut too.
  Result<> Transact(bool durable, const std::function<Result<>()>& body);

  /// Without the pages that are free.
  Result<std::int64_t> BytesInUse();

  /// Gives the free pages back to the file system.
  Result<> Shrink() { return Script("PRAGMA incremental_vacuum"); }

 private:
  Database(std::string path, Schema schema) : path_(std::move(path)), schema_(schema) {}

  Result<> Script(const std::string& sql);
  Failure LastError();

  std::string path_;
  Schema schema_;
  sqlite3* handle_ = nullptr;
  std::map<std::string_view, sqlite3_stmt*> statements_;
  std::size_t version_ = 0;
  bool writable_ = false;
  bool damaged_ = false;
};

}  // namespace gpuward::store
