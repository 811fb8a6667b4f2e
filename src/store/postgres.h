// A PostgreSQL database with a versioned schema. A connection that breaks is made again.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "store/connection.h"

struct pg_conn;

namespace gpuward::store {

class Postgres final : public Connection {
 public:
  /// Migrates it, however many programs do so at once. No error holds the URL's password.
  static Result<std::unique_ptr<Postgres>> Open(const std::string& url, Schema schema);

  /// Whether the URL, which may be any text, gives one.
  static bool HasPassword(const std::string& url);

  Result<> Transact(bool durable, const std::function<Result<>()>& body) override;

  /// Waits for a NOTIFY on the channel, or for the time to pass. One that is sent while the
  /// connection is broken is missed.
  void AwaitNotice(const std::string& channel, std::chrono::milliseconds timeout);

 private:
  explicit Postgres(std::string url);

  Result<> Execute(std::string_view sql, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& each) override;
  Result<> Connect();
  Result<> Script(const std::string& sql);
  Result<> Migrate(Schema schema);
  Failure LastError() const;

  std::string url_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::map<std::string_view, std::string> prepared_;  // The names of statements.
  std::chrono::steady_clock::time_point retry_at_;
  bool in_transaction_ = false;
  bool listening_ = false;
};

}  // namespace gpuward::store
