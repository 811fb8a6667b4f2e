#include "agent/history/schema.h"

#include <array>

namespace gpuward::agent {
namespace {

constexpr std::int32_t kApplicationId = 0x47505557;  // "GPUW"

// Times are seconds since 1970. Each record is a table of wire/records/records.fbs, except that
// wire/diag/messages.h encodes diagnostic runs and baselines. `gpus` has UUIDs, with commas.
// A run is `routine` if it is a pass at the level quick. Batch hooks make many of those, so they
// are counted apart from the other runs, and deleted first.
// usage_table.h explains `daily_usage` and `usage_state`, and change_log.h explains `changes` and
// `change_log`. The numbers in the column `kind` of `changes` are those of `wire::RecordKind`.
// card_table.h explains `cards`.
constexpr std::array<std::string_view, 4> kMigrations{
    R"(
  CREATE TABLE summaries (
    seconds INTEGER NOT NULL, start INTEGER NOT NULL, gpu TEXT NOT NULL, part TEXT NOT NULL,
    era INTEGER NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (seconds, start, gpu, part, era)) WITHOUT ROWID;
  CREATE TABLE jobs (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL, kind INTEGER NOT NULL, run INTEGER NOT NULL,
    uid INTEGER NOT NULL, running INTEGER NOT NULL, last INTEGER NOT NULL, record BLOB NOT NULL);
  CREATE INDEX jobs_by_id ON jobs (id);
  CREATE INDEX jobs_running ON jobs (running) WHERE running;
  CREATE TABLE events (
    id INTEGER PRIMARY KEY, time INTEGER NOT NULL, gpu TEXT NOT NULL, record BLOB NOT NULL);
  CREATE INDEX events_by_time ON events (time);
  CREATE TABLE health (id INTEGER PRIMARY KEY CHECK (id = 1), record BLOB NOT NULL)
)",
    "CREATE TABLE last_rounds (reached_by TEXT PRIMARY KEY, record BLOB NOT NULL)",
    R"(
  CREATE TABLE diag_runs (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
    running INTEGER NOT NULL, gpus TEXT NOT NULL, record BLOB NOT NULL,
    routine INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE speed_baselines (gpu TEXT PRIMARY KEY, record BLOB NOT NULL)
)",
    R"(
  CREATE TABLE daily_usage (
    id INTEGER PRIMARY KEY AUTOINCREMENT, day INTEGER NOT NULL, owner BLOB, record BLOB NOT NULL,
    UNIQUE (day, owner));
  CREATE TABLE usage_state (
    has_earlier_jobs INTEGER NOT NULL, boot_id TEXT NOT NULL, since_boot_ns INTEGER NOT NULL,
    time_ns INTEGER NOT NULL);
  INSERT INTO usage_state VALUES (0, '', 0, 0);
  CREATE TABLE change_log (id TEXT NOT NULL, node TEXT NOT NULL);
  INSERT INTO change_log VALUES (lower(hex(randomblob(16))), '');
  CREATE TABLE changes (
    position INTEGER PRIMARY KEY, kind INTEGER NOT NULL, number INTEGER NOT NULL,
    name TEXT NOT NULL, UNIQUE (kind, number, name));
  CREATE TABLE cards (
    serial INTEGER PRIMARY KEY, gpu TEXT NOT NULL, created_ns INTEGER NOT NULL,
    last INTEGER NOT NULL, sent_from_ns INTEGER NOT NULL, record BLOB NOT NULL,
    UNIQUE (gpu, created_ns));
  CREATE TRIGGER card_deleted AFTER DELETE ON cards
    BEGIN DELETE FROM changes WHERE kind = 5 AND number = old.created_ns AND name = old.gpu; END;
  INSERT INTO changes SELECT NULL, 2, id, '' FROM events;
  INSERT INTO changes SELECT NULL, 3, 0, id FROM diag_runs WHERE NOT running;
  INSERT INTO changes SELECT NULL, 0, serial, '' FROM jobs;
  INSERT INTO changes SELECT DISTINCT NULL, 4, start / 86400, '' FROM summaries WHERE seconds = 86400;
  CREATE TRIGGER job_deleted AFTER DELETE ON jobs
    BEGIN DELETE FROM changes WHERE kind = 0 AND number = old.serial; END;
  CREATE TRIGGER usage_deleted AFTER DELETE ON daily_usage
    BEGIN DELETE FROM changes WHERE kind = 1 AND number = old.id; END;
  CREATE TRIGGER event_deleted AFTER DELETE ON events
    BEGIN DELETE FROM changes WHERE kind = 2 AND number = old.id; END;
  CREATE TRIGGER diag_run_deleted AFTER DELETE ON diag_runs
    BEGIN DELETE FROM changes WHERE kind = 3 AND number = 0 AND name = old.id; END
)"};

constexpr std::int64_t kDay = 86400;
constexpr std::int64_t kDaysKept = 30;
constexpr std::int64_t kDaysOfUsageKept = 400;
constexpr std::int64_t kMaxRecords = 100'000;
// The limit on one user's manual jobs keeps a user from displacing other users' jobs.
constexpr std::int64_t kMaxManualJobsPerUser = 1000;
constexpr std::int64_t kMaxDiagRuns = 500;
constexpr std::int64_t kMaxCards = 512;
constexpr std::int64_t kBytesForWriteAheadLog = 1 << 20;

// The statements that free space, in the order in which they are tried. Summaries are deleted by
// whole hours or days, so that the next coarser summary covers exactly what is missing. Summaries
// that overlap the intervals in memory are never deleted. A diagnostic run's report is large, so
// all but the last 20 of each kind go first. The speeds' baselines are never deleted.
constexpr std::array<std::string_view, 8> kEvictions{
    "DELETE FROM diag_runs WHERE serial = (SELECT serial FROM (SELECT serial, routine, "
    "row_number() "
    "OVER (PARTITION BY routine ORDER BY serial DESC) AS n FROM diag_runs WHERE NOT running) "
    "WHERE n > 20 ORDER BY routine DESC, serial LIMIT 1)",
    "DELETE FROM summaries WHERE seconds = 60 AND start < min("
    "(SELECT min(start) FROM summaries WHERE seconds = 60) / 3600 + 1,"
    "(SELECT max(start) FROM summaries WHERE seconds = 60) / 3600 - 1) * 3600",
    "DELETE FROM summaries WHERE seconds = 3600 AND start < min("
    "(SELECT min(start) FROM summaries WHERE seconds = 3600) / 86400 + 1,"
    "(SELECT max(start) FROM summaries WHERE seconds = 3600) / 86400 - 1) * 86400",
    "DELETE FROM diag_runs WHERE serial = (SELECT serial FROM diag_runs WHERE NOT running "
    "AND serial < (SELECT max(serial) FROM diag_runs) ORDER BY routine DESC, serial LIMIT 1)",
    "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE id < "
    "(SELECT id FROM events ORDER BY id DESC LIMIT 1 OFFSET 500) ORDER BY id LIMIT 200)",
    "DELETE FROM jobs WHERE serial IN (SELECT serial FROM jobs WHERE NOT running AND serial < "
    "(SELECT serial FROM jobs ORDER BY serial DESC LIMIT 1 OFFSET 100) ORDER BY serial LIMIT 50)",
    "DELETE FROM summaries WHERE seconds = 86400 AND start < min("
    "(SELECT min(start) FROM summaries WHERE seconds = 86400) + 1,"
    "(SELECT max(start) FROM summaries WHERE seconds = 86400) - 86400)",
    "DELETE FROM daily_usage WHERE day = (SELECT min(day) FROM daily_usage) AND "
    "day < (SELECT max(day) FROM daily_usage) - 31",
};

}  // namespace

store::SqlSchema HistorySchema() { return {kApplicationId, kMigrations}; }

Result<> DeleteExpired(store::SqliteDatabase& database, WallTime now) {
  // A day is deleted only if enough later days have data too. Otherwise, a clock that was set years
  // ahead would delete everything.
  const std::int64_t by_days =
      TRY(database.Integer("SELECT DISTINCT start FROM summaries WHERE seconds = 86400 ORDER BY "
                           "start DESC LIMIT 1 OFFSET ?",
                           {kDaysKept}));
  const std::int64_t cutoff = std::min(by_days, (UnixSeconds(now) / kDay - kDaysKept) * kDay);
  const std::int64_t usage_cutoff = cutoff / kDay + kDaysKept - kDaysOfUsageKept;
  return database.Transact(false, [&]() -> Result<> {
    TRY(database.Run("DELETE FROM daily_usage WHERE day < ?", {usage_cutoff}));
    TRY(
        database.Run("DELETE FROM cards WHERE serial NOT IN (SELECT serial FROM cards ORDER BY "
                     "last DESC LIMIT ?)",
                     {kMaxCards}));
    TRY(database.Run("DELETE FROM changes WHERE kind = 4 AND number < ?", {cutoff / kDay}));
    TRY(database.Run("DELETE FROM summaries WHERE seconds IN (60, 3600, 86400) AND start < ?",
                     {cutoff}));
    TRY(
        database.Run("DELETE FROM events WHERE time < ? OR id <= "
                     "(SELECT id FROM events ORDER BY id DESC LIMIT 1 OFFSET ?)",
                     {cutoff, kMaxRecords}));
    TRY(database.Run(
        "DELETE FROM jobs WHERE NOT running AND serial IN (SELECT serial FROM "
        "(SELECT serial, row_number() OVER (PARTITION BY uid ORDER BY serial DESC) AS n "
        "FROM jobs WHERE kind = 0 AND uid != 0) WHERE n > ?)",
        {kMaxManualJobsPerUser}));
    TRY(database.Run(
        "DELETE FROM diag_runs WHERE NOT running AND (time < ? OR serial IN (SELECT serial FROM "
        "(SELECT serial, row_number() OVER (PARTITION BY routine ORDER BY serial DESC) AS n "
        "FROM diag_runs) WHERE n > ?))",
        {cutoff, kMaxDiagRuns}));
    return database.Run(
        "DELETE FROM jobs WHERE NOT running AND (last < ? OR serial <= "
        "(SELECT serial FROM jobs ORDER BY serial DESC LIMIT 1 OFFSET ?))",
        {cutoff, kMaxRecords});
  });
}

Result<> ShrinkToFit(store::SqliteDatabase& database, std::int64_t max_bytes) {
  bool shrunk = false;
  for (const std::string_view eviction : kEvictions) {
    while (TRY(database.BytesInUse()) > max_bytes - kBytesForWriteAheadLog) {
      TRY(database.Run(eviction));
      if (TRY(database.Integer("SELECT changes()")) == 0) break;
      shrunk = true;
    }
  }
  return shrunk ? database.ReleaseFreePages() : Result<>();
}

}  // namespace gpuward::agent
