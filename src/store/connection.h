// What SQLite and PostgreSQL have in common. For use by one thread at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>

#include "base/error.h"

namespace gpuward::store {

struct Blob {
  std::string_view bytes;
};
using Value = std::variant<std::int64_t, std::string_view, Blob>;

class Row {
 public:
  /// 0 if it is null.
  virtual std::int64_t Integer(int column) const = 0;
  /// Of text or a blob. They last until the next row.
  virtual std::string_view Bytes(int column) const = 0;

 protected:
  ~Row() = default;
};

struct Schema {
  std::int32_t application_id;
  /// The nth takes a database from version n to n + 1. Never change one that has been released.
  std::span<const std::string_view> migrations;
};

class Connection {
 public:
  virtual ~Connection() = default;

  /// `sql` must be one statement, and a constant: it is compiled once. Both know parameters as ?1.
  Result<> Run(std::string_view sql, std::initializer_list<Value> values = {},
               const std::function<void(const Row&)>& each = {}) {
    return Execute(sql, values, each);
  }

  /// The first column of the last row. 0 if there is none, or if it is null.
  Result<std::int64_t> Integer(std::string_view sql, std::initializer_list<Value> values = {}) {
    std::int64_t number = 0;
    TRY(Run(sql, values, [&](const Row& row) { number = row.Integer(0); }));
    return number;
  }

  /// All of `body` or none of it. Any commit outlasts this program's crash, and a `durable` one a
  /// power cut too.
  virtual Result<> Transact(bool durable, const std::function<Result<>()>& body) = 0;

 private:
  virtual Result<> Execute(std::string_view sql, std::initializer_list<Value> values,
                           const std::function<void(const Row&)>& each) = 0;
};

}  // namespace gpuward::store
