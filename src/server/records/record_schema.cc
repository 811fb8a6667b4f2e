#include "server/records/record_schema.h"

#include <array>

namespace gpuward::server {
namespace {

constexpr std::int32_t kApplicationId = 0x47505552;  // "GPUR"

// Times are in milliseconds since 1970, and days are UTC days since 1970. Text that a node chooses
// is BYTEA, because PostgreSQL's TEXT refuses some bytes. wire/records/shared_records.h encodes the
// columns `record` and `overview`.
//
// - Every write first updates the one row of `record_totals`, which makes the replicas take turns.
//   `bytes` estimates the space that all rows take.
// - `record_logs` has each change log of each node, and the position up to which it is stored.
// - `job_parts` has each node's record of a job, and `jobs` has one row for all parts of a job.
//   Two parts can be of one job only if they agree in `name`, which is the job's ID, and in
//   `scope`. `last` is the latest end of a part.
// - `node_usage` has each node's daily usage. `fleet_usage` has its sums over all nodes. The last
//   eight columns of both are the `UsageAmounts`, in thousandths.
// - `cards` has each node's `CardRecord`s, with `uuid` and `serial` in lower case. If a UUID has
//   ever had a fatal fault, its row that was stored last has a rising number in `change`.
// - `node_records` has all other records, which `kind`, `number` and `name` identify on their node.
constexpr std::array<std::string_view, 1> kMigrations{R"(
  CREATE TABLE record_totals (
    id INTEGER PRIMARY KEY, bytes BIGINT NOT NULL, last_id BIGINT NOT NULL);
  INSERT INTO record_totals VALUES (1, 0, 0);
  CREATE TABLE record_logs (
    node TEXT NOT NULL, log_id BYTEA NOT NULL, id BIGINT NOT NULL, stored_through BIGINT NOT NULL,
    stored_at BIGINT NOT NULL, simulated INTEGER NOT NULL, PRIMARY KEY (node, log_id));
  CREATE TABLE jobs (
    id BIGINT PRIMARY KEY, name BYTEA NOT NULL, scope BYTEA NOT NULL, run BIGINT NOT NULL,
    user_name BYTEA NOT NULL, uid BIGINT NOT NULL, account BYTEA NOT NULL, namespace BYTEA NOT NULL,
    start BIGINT NOT NULL, last BIGINT NOT NULL, gpu_ms BIGINT NOT NULL, idle_ms BIGINT NOT NULL,
    energy_mj BIGINT NOT NULL);
  CREATE INDEX jobs_by_name ON jobs (name, last);
  CREATE INDEX jobs_by_start ON jobs (start, id);
  CREATE INDEX jobs_by_last ON jobs (last);
  CREATE INDEX jobs_by_scope ON jobs (scope, id);
  CREATE INDEX jobs_by_user ON jobs (user_name, start, id);
  CREATE INDEX jobs_by_account ON jobs (account, start, id);
  CREATE INDEX jobs_by_namespace ON jobs (namespace, start, id);
  CREATE TABLE job_parts (
    node TEXT NOT NULL, serial BIGINT NOT NULL, job BIGINT NOT NULL, running INTEGER NOT NULL,
    overview BYTEA NOT NULL, record BYTEA NOT NULL, PRIMARY KEY (node, serial));
  CREATE INDEX job_parts_by_job ON job_parts (job, node);
  CREATE INDEX job_parts_running ON job_parts (node) WHERE running = 1;
  CREATE TABLE node_usage (
    day BIGINT NOT NULL, log BIGINT NOT NULL, id BIGINT NOT NULL, kind INTEGER NOT NULL,
    user_name BYTEA NOT NULL, account BYTEA NOT NULL, namespace BYTEA NOT NULL,
    model BYTEA NOT NULL, gpu BIGINT NOT NULL, covered BIGINT NOT NULL, idle BIGINT NOT NULL,
    utilization_known BIGINT NOT NULL, busy BIGINT NOT NULL, sm_known BIGINT NOT NULL,
    sm_active BIGINT NOT NULL, energy BIGINT NOT NULL, PRIMARY KEY (day, log, id));
  CREATE TABLE fleet_usage (
    day BIGINT NOT NULL, kind INTEGER NOT NULL,
    user_name BYTEA NOT NULL, account BYTEA NOT NULL, namespace BYTEA NOT NULL,
    model BYTEA NOT NULL, gpu BIGINT NOT NULL, covered BIGINT NOT NULL, idle BIGINT NOT NULL,
    utilization_known BIGINT NOT NULL, busy BIGINT NOT NULL, sm_known BIGINT NOT NULL,
    sm_active BIGINT NOT NULL, energy BIGINT NOT NULL,
    PRIMARY KEY (day, kind, user_name, account, namespace, model));
  CREATE TABLE node_records (
    node TEXT NOT NULL, kind INTEGER NOT NULL, number BIGINT NOT NULL, name BYTEA NOT NULL,
    time BIGINT NOT NULL, gpu BYTEA NOT NULL, record BYTEA NOT NULL,
    PRIMARY KEY (node, kind, number, name));
  CREATE INDEX node_records_by_time ON node_records (kind, time);
  CREATE INDEX node_records_by_gpu ON node_records (gpu, kind, time);
  CREATE TABLE cards (
    uuid BYTEA NOT NULL, node TEXT NOT NULL, created BIGINT NOT NULL, serial BYTEA NOT NULL,
    time BIGINT NOT NULL, has_faults INTEGER NOT NULL, change BIGINT NOT NULL,
    record BYTEA NOT NULL, PRIMARY KEY (uuid, node, created));
  CREATE INDEX cards_by_serial ON cards (serial);
  CREATE INDEX cards_by_time ON cards (time);
  CREATE INDEX cards_by_change ON cards (change) WHERE change > 0;
  CREATE INDEX cards_faulty ON cards (uuid) WHERE change > 0
)"};

}  // namespace

store::SqlSchema RecordSchema() { return {kApplicationId, kMigrations, "gpuward_record_format"}; }

}  // namespace gpuward::server
