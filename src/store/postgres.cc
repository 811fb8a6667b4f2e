#include "store/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>
#include <vector>

#include "base/text/strings.h"

namespace gpuward::store {
namespace {

using namespace std::chrono_literals;
using ResultPtr = std::unique_ptr<PGresult, decltype(&PQclear)>;
using OptionsPtr = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

constexpr int kBinary = 1;
// For this long after a failed connection, statements fail at once instead of each trying again.
constexpr auto kPauseAfterFailure = 1s;

// A replica that freezes in a transaction must not hold up the others.
constexpr const char* kSettings =
    "SET statement_timeout = '15s'; SET idle_in_transaction_session_timeout = '10s';"
    "SET client_min_messages = error";

class BinaryRow final : public SqlRow {
 public:
  BinaryRow(const PGresult* result, int row) : result_(result), row_(row) {}

  std::int64_t Integer(int column) const override {
    const std::string_view bytes = Bytes(column);
    std::uint64_t number =
        !bytes.empty() && static_cast<signed char>(bytes[0]) < 0 ? UINT64_MAX : 0;
    for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(number);
  }

  std::string_view Bytes(int column) const override {
    return {PQgetvalue(result_, row_, column),
            static_cast<std::size_t>(PQgetlength(result_, row_, column))};
  }

 private:
  const PGresult* result_;
  int row_;
};

bool Succeeded(const ResultPtr& result) {
  const ExecStatusType status = PQresultStatus(result.get());
  return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

}  // namespace

PostgresDatabase::PostgresDatabase(std::string url)
    : url_(std::move(url)), handle_(nullptr, PQfinish) {}

bool PostgresDatabase::HasPassword(const std::string& url) {
  const OptionsPtr options(PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  for (const PQconninfoOption* option = options.get();
       option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr && std::string_view(option->keyword).ends_with("password"))
      return true;
  }
  return false;
}

Result<std::unique_ptr<PostgresDatabase>> PostgresDatabase::Open(const std::string& url,
                                                                 SqlSchema schema) {
  std::unique_ptr<PostgresDatabase> database = TRY(OpenWithoutMigrating(url));
  TRY(database->Transact(true, [&] { return database->Migrate(schema); }));
  return database;
}

Result<std::unique_ptr<PostgresDatabase>> PostgresDatabase::OpenWithoutMigrating(
    const std::string& url) {
  // libpq's own error message would quote the URL, with its password.
  if (!OptionsPtr(PQconninfoParse(url.c_str(), nullptr), PQconninfoFree))
    return BadInput("the database's URL is malformed",
                    "write it like postgresql://gpuward@db.example.org/gpuward");
  std::unique_ptr<PostgresDatabase> database(new PostgresDatabase(url));
  TRY(database->Connect());
  return database;
}

Result<> PostgresDatabase::Migrate(SqlSchema schema) {
  TRY(
      Script(fmt::format("SELECT pg_advisory_xact_lock({});"
                         "CREATE TABLE IF NOT EXISTS {} (version BIGINT NOT NULL)",
                         schema.application_id, schema.version_table)));
  const std::int64_t version =
      TRY(Integer(fmt::format("SELECT max(version) FROM {}", schema.version_table)));
  if (version > std::ssize(schema.migrations))
    return Fail(
        fmt::format("the database has format version {}, which is from a later release", version),
        "run that release");
  for (std::size_t next = version; next < schema.migrations.size(); ++next)
    TRY(Script(fmt::format("{}; INSERT INTO {} VALUES ({})", schema.migrations[next],
                           schema.version_table, next + 1)));
  return {};
}

Result<> PostgresDatabase::Connect() {
  if (in_transaction_) return {};
  // libpq notices that the server has closed the connection only when it reads the socket.
  for (int attempt = 0; attempt < 2 && PQstatus(handle_.get()) == CONNECTION_OK; ++attempt) {
    if (pollfd readable{PQsocket(handle_.get()), POLLIN, 0}; poll(&readable, 1, 0) <= 0) return {};
    PQconsumeInput(handle_.get());
  }
  if (PQstatus(handle_.get()) == CONNECTION_OK) return {};
  if (std::chrono::steady_clock::now() < retry_at_) return LastError();

  // The URL comes last, so its settings override these defaults.
  constexpr std::array<const char*, 6> kKeys{"connect_timeout", "tcp_user_timeout",
                                             "keepalives_idle", "fallback_application_name",
                                             "dbname",          nullptr};
  const std::array<const char*, 6> values{"5", "10000", "10", "gpuward", url_.c_str(), nullptr};
  handle_.reset(PQconnectdbParams(kKeys.data(), values.data(), 1));
  prepared_.clear();
  listening_ = false;
  retry_at_ = std::chrono::steady_clock::now() +
              (PQstatus(handle_.get()) == CONNECTION_OK ? 0s : kPauseAfterFailure);
  return PQstatus(handle_.get()) == CONNECTION_OK ? Script(kSettings) : LastError();
}

Result<> PostgresDatabase::RunWithList(std::string_view sql, std::span<const SqlValue> values,
                                       const std::function<void(const SqlRow&)>& each) {
  TRY(Connect());
  if (!prepared_.contains(sql)) {
    std::string text(sql);
    std::ranges::replace(text, '?', '$');
    std::string name = fmt::format("s{}", prepared_.size());
    if (!Succeeded({PQprepare(handle_.get(), name.c_str(), text.c_str(), 0, nullptr), PQclear}))
      return LastError();
    prepared_.emplace(sql, std::move(name));
  }
  std::vector<std::string> texts;
  texts.reserve(values.size());
  std::vector<const char*> pointers;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const SqlValue& value : values) {
    const auto* blob = std::get_if<Blob>(&value);
    const auto* number = std::get_if<std::int64_t>(&value);
    if (!blob)
      texts.push_back(number ? std::to_string(*number)
                             : std::string(std::get<std::string_view>(value)));
    // libpq would send a null pointer as NULL.
    if (blob) pointers.push_back(blob->bytes.empty() ? "" : blob->bytes.data());
    if (!blob) pointers.push_back(texts.back().c_str());
    sizes.push_back(blob ? static_cast<int>(blob->bytes.size()) : 0);
    formats.push_back(blob ? kBinary : 0);
  }
  const ResultPtr result(PQexecPrepared(handle_.get(), prepared_.find(sql)->second.c_str(),
                                        static_cast<int>(values.size()), pointers.data(),
                                        sizes.data(), formats.data(), kBinary),
                         PQclear);
  if (!Succeeded(result)) return LastError();
  for (int row = 0; each && row < PQntuples(result.get()); ++row)
    each(BinaryRow(result.get(), row));
  return {};
}

Result<> PostgresDatabase::Transact(bool durable, const std::function<Result<>()>& body) {
  TRY(Connect());
  TRY(Script(durable ? "BEGIN" : "BEGIN; SET LOCAL synchronous_commit = off"));
  in_transaction_ = true;
  Result<> outcome = body();
  in_transaction_ = false;
  if (outcome) return Script("COMMIT");
  std::ignore = Script("ROLLBACK");
  return outcome;
}

void PostgresDatabase::AwaitNotification(const std::string& channel,
                                         std::chrono::milliseconds timeout) {
  const auto drain_notifications = [&] {
    bool any = false;
    for (PGnotify* notification = nullptr; (notification = PQnotifies(handle_.get())) != nullptr;
         any = true)
      PQfreemem(notification);
    return any;
  };
  if (!Connect()) {
    std::this_thread::sleep_for(timeout);
  } else if (!listening_) {
    listening_ = Script(fmt::format("LISTEN \"{}\"", channel)).has_value();
    if (!listening_) std::this_thread::sleep_for(timeout);
  } else if (!drain_notifications()) {
    pollfd readable{PQsocket(handle_.get()), POLLIN, 0};
    poll(&readable, 1, static_cast<int>(timeout.count()));
    PQconsumeInput(handle_.get());
    drain_notifications();
  }
}

Result<> PostgresDatabase::Script(const std::string& sql) {
  return Succeeded({PQexec(handle_.get(), sql.c_str()), PQclear}) ? Result<>() : LastError();
}

Failure PostgresDatabase::LastError() const {
  return Fail(fmt::format("cannot use the database: {}",
                          Split(PQerrorMessage(handle_.get()), '\n').front()));
}

}  // namespace gpuward::store
