// The `ServerDatabase` of servers that use PostgreSQL.

#include <thread>

#include "base/text/strings.h"
#include "server/backup/server_database.h"
#include "server/backup/table_loader.h"
#include "store/postgres.h"

namespace gpuward::server::backup {
namespace {

using namespace std::chrono_literals;
using store::SqlSchema;

// A replica counts a heartbeat each second.
constexpr auto kHeartbeatWait = 3s;
constexpr const char* kStopReplicas = "stop every replica first, or use --dry-run";

// A server's limits are too short for building an index, or for waiting on a slow disk.
constexpr const char* kLongTimeouts =
    "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '15s';"
    "SET LOCAL idle_in_transaction_session_timeout = '10min'";

class PostgresTables final : public ServerDatabase {
 public:
  PostgresTables(std::unique_ptr<store::PostgresDatabase> sql, const std::string& name)
      : sql_(std::move(sql)), name_("the PostgreSQL database " + Quoted(name)) {}

  std::string Name() const override { return name_; }

  Result<> Read(SqlSchema schema, const SourceVisitor& visit) override {
    return sql_->Transact(false, [&]() -> Result<> {
      TRY(sql_->Script(fmt::format("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {}",
                                   kLongTimeouts)));
      return visit(TablesOf(*sql_, SqlDialect::kPostgres, TRY(VersionOf(schema))));
    });
  }

  Result<> Lock() override {
    TRY(KeepServersOut());
    // A replica whose connection has another name, or goes through a pooler, still has heartbeats.
    if (TRY(VersionOf(FleetSchema())) == 0) return {};
    const auto heartbeats = [&] {
      return sql_->Integer("SELECT sum(beats)::bigint FROM replicas");
    };
    const std::int64_t before = TRY(heartbeats());
    if (before == 0) return {};
    std::this_thread::sleep_for(kHeartbeatWait);
    if (TRY(heartbeats()) != before) return Fail("a server uses " + name_, kStopReplicas);
    return {};
  }

  Result<std::vector<std::string>> Replace(const TableSource& fleet,
                                           const TableSource& records) override {
    TRY(sql_->Transact(true, [&]() -> Result<> {
      TRY(KeepServersOut());  // The locks are gone if the connection has been broken meanwhile.
      TRY(sql_->Script(kLongTimeouts));
      TRY(ReplaceSchema(FleetSchema(), fleet));
      return ReplaceSchema(RecordSchema(), records);
    }));
    return {};
  }

 private:
  Result<std::size_t> VersionOf(SqlSchema schema) {
    if (TRY(sql_->Integer("SELECT count(to_regclass(?1))", {schema.version_table})) == 0) return 0;
    return TRY(sql_->Integer(fmt::format("SELECT max(version) FROM {}", schema.version_table)));
  }

  Result<> KeepServersOut() {
    // A server that starts waits for these locks before it looks at the tables.
    for (const SqlSchema schema : ServerSchemas()) {
      if (TRY(sql_->Integer("SELECT pg_try_advisory_lock(?1)::int", {schema.application_id})) == 0)
        return Fail(fmt::format("a server is starting on {}, or it is being restored", name_),
                    kStopReplicas);
    }
    std::string hosts;
    TRY(sql_->Run(
        "SELECT string_agg(DISTINCT coalesce(host(client_addr), 'a local socket'), ', ') FROM "
        "pg_stat_activity WHERE datname = current_database() AND application_name = 'gpuward' AND "
        "pid != pg_backend_pid()",
        {}, [&](const store::SqlRow& row) { hosts = row.Bytes(0); }));
    if (hosts.empty()) return {};
    return Fail(fmt::format("a server or a backup uses {}, from {}", name_, hosts), kStopReplicas);
  }

  Result<> ReplaceSchema(SqlSchema schema, const TableSource& source) {
    // Only tables that a server has created are dropped, and never another program's.
    const SchemaLayout before = TRY(LayoutOf(schema, TRY(VersionOf(schema))));
    for (const Table& table : before.tables)
      TRY(sql_->Script(fmt::format(R"(DROP TABLE IF EXISTS "{}")", table.name)));
    TRY(LoadTables(*sql_, schema, source));
    TRY(sql_->Script(
        fmt::format("CREATE TABLE IF NOT EXISTS {0} (version BIGINT NOT NULL); DELETE FROM {0};"
                    "INSERT INTO {0} VALUES ({1})",
                    schema.version_table, schema.migrations.size())));
    const SchemaLayout after = TRY(LayoutOf(schema, schema.migrations.size()));
    for (const Table& table : after.tables)
      TRY(sql_->Script(fmt::format(R"(ANALYZE "{}")", table.name)));
    return {};
  }

  std::unique_ptr<store::PostgresDatabase> sql_;
  std::string name_;
};

}  // namespace

Result<std::unique_ptr<ServerDatabase>> OpenPostgresTables(const std::string& url) {
  auto sql = TRY(store::PostgresDatabase::OpenWithoutMigrating(url));
  std::string name;
  TRY(sql->Run("SELECT current_database()::text", {},
               [&](const store::SqlRow& row) { name = row.Bytes(0); }));
  return std::make_unique<PostgresTables>(std::move(sql), name);
}

}  // namespace gpuward::server::backup
