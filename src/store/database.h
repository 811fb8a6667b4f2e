// A SQLite file with a versioned schema. For use by one thread at a time.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "store/connection.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuward::store {

class Database final : public Connection {
 public:
  /// Writes nothing to a file that is there. One that is damaged, is another program's or is from a
  /// later release is refused.
  static Result<std::unique_ptr<Database>> Open(const std::string& path, Schema schema);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() override;

  /// 0 for a new file.
  std::size_t Version() const { return version_; }

  /// Reads the whole file to see that it is sound, and migrates it. Call it before any write.
  Result<> MakeWritable();

  /// Once damage has been found, every call fails, and nothing more is written to the file.
  bool IsDamaged() const { return damaged_; }

  /// For damage that only the caller can see.
  Failure Damage(std::string_view what);

  Result<> Transact(bool durable, const std::function<Result<>()>& body) override;

  /// Without the pages that are free.
  Result<std::int64_t> BytesInUse();

  /// Gives the free pages back to the file system.
  Result<> Shrink() { return Script("PRAGMA incremental_vacuum"); }

 private:
  Database(std::string path, Schema schema) : path_(std::move(path)), schema_(schema) {}

  Result<> Execute(std::string_view sql, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& each) override;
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
