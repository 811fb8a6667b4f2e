// The functions of job_records.h that change the database.

#include "server/records/job_records.h"
#include "wire/records/records.h"
#include "wire/records/shared_records.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using store::Blob;
using store::SqlRow;

// Two parts with the same ID are of one job if their times come this close. It allows for hooks
// that run at different moments, and for the age of a running job's stored end.
constexpr auto kMaxGapBetweenParts = 10min;
constexpr std::int64_t kMaxManualJobsOfUser = 5000;

/// A part as it was stored before.
struct StoredPart {
  std::int64_t job = 0;
  JobOverview overview = {};
  std::int64_t bytes = 0;
};

/// Returns what two parts must share, besides their ID, to be of one job. A pod is always on one
/// node. Manual jobs are joined only if they are known to be of one user.
std::string ScopeOf(const JobOverview& part) {
  const std::string& node = part.nodes.front();
  const auto kind = EnumName(part.kind);
  if (part.kind == JobKind::kPod || (part.kind == JobKind::kManual && part.user.empty()))
    return fmt::format("{} on {}", kind, node);
  if (part.kind == JobKind::kManual) return fmt::format("{} of {}", kind, part.user);
  return fmt::format("{} {} in {}", kind, part.labels.restart_count, part.labels.cluster);
}

Result<> DeleteJob(RecordTransaction& transaction, std::int64_t job) {
  TRY(transaction.sql.Run(
      "DELETE FROM job_parts WHERE job = ?1 RETURNING length(overview) + length(record)", {job},
      [&](const SqlRow& row) { transaction.CountRows(-1, -row.Integer(0)); }));
  TRY(transaction.sql.Run("DELETE FROM jobs WHERE id = ?1", {job}));
  return {};
}

/// Any user can start manual jobs without end, and must not push out other users' records by that.
Result<> MakeRoomForManualJob(RecordTransaction& transaction, const std::string& scope) {
  const std::int64_t oldest = TRY(transaction.sql.Integer(
      "SELECT id FROM jobs WHERE scope = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2",
      {IndexedText(scope), kMaxManualJobsOfUser - 1}));
  return oldest == 0 ? Result<>() : DeleteJob(transaction, oldest);
}

/// Returns the ID of the job that a new part belongs to, and adds that job if it is new.
Result<std::int64_t> JobOfNewPart(RecordTransaction& transaction, const JobOverview& part) {
  const std::string scope = ScopeOf(part);
  const std::int64_t start = Milliseconds(part.start);
  // `+ 0` keeps the database from choosing the index of `start` over that of `name`.
  const std::int64_t joined = TRY(transaction.sql.Integer(
      R"(SELECT id FROM jobs WHERE name = ?1 AND last >= ?2 AND scope = ?3 AND start + 0 <= ?4
         AND NOT EXISTS (SELECT 1 FROM job_parts WHERE job = jobs.id AND node = ?5)
         ORDER BY abs(start - ?6) LIMIT 1)",
      {IndexedText(part.id), Milliseconds(part.start - kMaxGapBetweenParts), IndexedText(scope),
       Milliseconds(part.end + kMaxGapBetweenParts), part.nodes.front(), start}));
  if (joined != 0) return joined;
  if (part.kind == JobKind::kManual && part.uid != 0) TRY(MakeRoomForManualJob(transaction, scope));
  TRY(transaction.sql.Run(
      "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, 0, 0, 0, 0)",
      {++transaction.last_id, IndexedText(part.id), IndexedText(scope), part.run,
       IndexedText(part.user), part.uid, IndexedText(part.labels.account),
       IndexedText(part.labels.pod_namespace), start}));
  return transaction.last_id;
}

/// Fills in what the job's other parts have not told. Most updates change nothing, and then write
/// nothing, because each of these columns has an index.
Result<> UpdateIdentity(RecordTransaction& transaction, std::int64_t job, const JobOverview& part) {
  return transaction.sql.Run(
      R"(UPDATE jobs SET
           start = CASE WHEN start > ?2 THEN ?2 ELSE start END,
           run = CASE WHEN run < ?3 THEN ?3 ELSE run END,
           uid = CASE WHEN uid > ?4 THEN ?4 ELSE uid END,
           user_name = CASE WHEN length(user_name) = 0 THEN ?5 ELSE user_name END,
           account = CASE WHEN length(account) = 0 THEN ?6 ELSE account END
         WHERE id = ?1 AND (start > ?2 OR run < ?3 OR uid > ?4
           OR (length(user_name) = 0 AND user_name != ?5)
           OR (length(account) = 0 AND account != ?6)))",
      {job, Milliseconds(part.start), part.run, part.uid, IndexedText(part.user),
       IndexedText(part.labels.account)});
}

Result<> UpdateTotals(RecordTransaction& transaction, std::int64_t job, const JobOverview& before,
                      const JobOverview& part) {
  const auto change = [](std::optional<double> from, std::optional<double> to, double factor) {
    return ToThousandths(to.value_or(0) * factor) - ToThousandths(from.value_or(0) * factor);
  };
  // A time in the far future would keep the job from ever being deleted.
  const WallTime end = std::min(part.end, transaction.latest_plausible_time);
  return transaction.sql.Run(
      "UPDATE jobs SET last = CASE WHEN last < ?2 THEN ?2 ELSE last END, gpu_ms = gpu_ms + ?3, "
      "idle_ms = idle_ms + ?4, energy_mj = energy_mj + ?5 WHERE id = ?1",
      {job, Milliseconds(end), change(before.gpu_hours, part.gpu_hours, 3600),
       change(before.idle_gpu_hours, part.idle_gpu_hours, 3600),
       change(before.energy_joules, part.energy_joules, 1)});
}

}  // namespace

Result<bool> StoreJob(RecordTransaction& transaction, const std::string& node,
                      std::string_view bytes, bool simulated) {
  const std::optional<Job> job = wire::DecodeRecord<Job>(bytes);
  if (!job) return false;
  JobOverview part = OverviewOf(*job, node);
  part.simulated = simulated;
  // A node counts only the runs that it has had itself.
  part.run = std::max(part.run - 1, std::min(part.labels.restart_count, INT32_MAX - 1)) + 1;

  StoredPart stored;
  TRY(transaction.sql.Run(
      "SELECT job, overview, length(overview) + length(record) FROM job_parts WHERE node = ?1 AND "
      "serial = ?2",
      {node, job->serial}, [&](const SqlRow& row) {
        stored = {row.Integer(0), wire::DecodeJobOverview(row.Bytes(1)).value_or(JobOverview()),
                  row.Integer(2)};
      }));
  const bool is_new = stored.job == 0;
  if (is_new) stored.job = TRY(JobOfNewPart(transaction, part));
  if (is_new || stored.overview.user != part.user || stored.overview.labels != part.labels)
    TRY(UpdateIdentity(transaction, stored.job, part));
  TRY(UpdateTotals(transaction, stored.job, stored.overview, part));

  const std::string overview = wire::Encode(part);
  TRY(transaction.sql.Run(
      "INSERT INTO job_parts VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (node, serial) DO UPDATE "
      "SET running = excluded.running, overview = excluded.overview, record = excluded.record",
      {node, job->serial, stored.job, job->state == JobState::kRunning ? 1 : 0, Blob{overview},
       Blob{bytes}}));
  transaction.CountRows(is_new ? 1 : 0, std::ssize(overview) + std::ssize(bytes) - stored.bytes);
  return true;
}

Result<> InterruptRunningJobs(RecordTransaction& transaction, const std::string& node) {
  return transaction.sql.Run("UPDATE job_parts SET running = 0 WHERE node = ?1 AND running = 1",
                             {node});
}

Result<std::int64_t> DeleteJobs(RecordTransaction& transaction, std::int64_t before_ms,
                                std::int64_t limit) {
  std::vector<std::int64_t> jobs;
  TRY(transaction.sql.Run("SELECT id FROM jobs WHERE last < ?1 ORDER BY last LIMIT ?2",
                          {before_ms, limit},
                          [&](const SqlRow& row) { jobs.push_back(row.Integer(0)); }));
  for (const std::int64_t job : jobs) TRY(DeleteJob(transaction, job));
  return std::ssize(jobs);
}

}  // namespace gpuward::server
