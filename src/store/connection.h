// The interface that SQLite and PostgreSQL share. One thread at a time may use a connection.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.h"

namespace gpuward::store {

/// Marks a parameter as binary data, as opposed to text.
struct Blob {
  std::string_view bytes;
};

/// The value of one parameter of a statement.
using SqlValue = std::variant<std::int64_t, std::string_view, Blob>;

/// One row of a query's result. Columns are numbered from 0.
class SqlRow {
 public:
  /// Returns 0 for NULL.
  virtual std::int64_t Integer(int column) const = 0;
  /// Returns the bytes of a text or a blob. They are valid until the next row.
  virtual std::string_view Bytes(int column) const = 0;

 protected:
  ~SqlRow() = default;
};

/// Identifies one kind of database, and says how to create and upgrade its tables.
struct SqlSchema {
  std::int32_t application_id;
  /// Script n takes a database from version n to n + 1. Never change a released script.
  std::span<const std::string_view> migrations;
  /// The table in which PostgreSQL keeps the version. Schemas that share a database each need one.
  std::string_view version_table = "gpuward_format";
};

/// A connection to a database of either kind.
class SqlConnection {
 public:
  virtual ~SqlConnection() = default;

  /// Runs one statement, and calls `each` for every row of its result. Each different `sql` is
  /// compiled once and kept, so it must never contain a value. Write parameters as ?1, ?2 and so
  /// on.
  Result<> Run(std::string_view sql, std::initializer_list<SqlValue> values = {},
               const std::function<void(const SqlRow&)>& each = {}) {
    return RunWithList(sql, {values.begin(), values.size()}, each);
  }

  /// Is like `Run`, for a number of values that is not fixed.
  virtual Result<> RunWithList(std::string_view sql, std::span<const SqlValue> values,
                               const std::function<void(const SqlRow&)>& each) = 0;

  /// Runs any number of statements that have no parameters, and ignores their results.
  virtual Result<> Script(const std::string& sql) = 0;

  /// Runs a query and returns the first column of its last row. Returns 0 for NULL or for no rows.
  Result<std::int64_t> Integer(std::string_view sql, std::initializer_list<SqlValue> values = {}) {
    std::int64_t number = 0;
    TRY(Run(sql, values, [&](const SqlRow& row) { number = row.Integer(0); }));
    return number;
  }

  /// Runs `body` in a transaction, which is rolled back if `body` fails. Every commit survives a
  /// crash of this program. A `durable` commit also survives a power cut.
  virtual Result<> Transact(bool durable, const std::function<Result<>()>& body) = 0;
};

}  // namespace gpuward::store
