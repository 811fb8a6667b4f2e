// A connection to a PostgreSQL database with a versioned schema. It reconnects after a break. One
// thread at a time may use it.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "store/connection.h"

struct pg_conn;

namespace gpuward::store {

class PostgresDatabase final : public SqlConnection {
 public:
  /// Connects and migrates the database. Several programs may do so at once. No error message
  /// contains the URL's password.
  static Result<std::unique_ptr<PostgresDatabase>> Open(const std::string& url, SqlSchema schema);

  /// Connects, and neither reads nor changes any table.
  static Result<std::unique_ptr<PostgresDatabase>> OpenWithoutMigrating(const std::string& url);

  /// Whether the URL contains a password. Any text is safe to pass.
  static bool HasPassword(const std::string& url);

  Result<> RunWithList(std::string_view sql, std::span<const SqlValue> values,
                       const std::function<void(const SqlRow&)>& each) override;
  Result<> Script(const std::string& sql) override;
  Result<> Transact(bool durable, const std::function<Result<>()>& body) override;

  /// Blocks until a NOTIFY arrives on the channel or the timeout passes, and may return early. A
  /// notification that is sent while the connection is broken is lost.
  void AwaitNotification(const std::string& channel, std::chrono::milliseconds timeout);

 private:
  explicit PostgresDatabase(std::string url);

  Result<> Connect();
  Result<> Migrate(SqlSchema schema);
  Failure LastError() const;

  std::string url_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::map<std::string, std::string, std::less<>> prepared_;  // Maps SQL to its statement's name.
  std::chrono::steady_clock::time_point retry_at_;
  bool in_transaction_ = false;
  bool listening_ = false;
};

}  // namespace gpuward::store
