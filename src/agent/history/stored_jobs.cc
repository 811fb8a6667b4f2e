// The methods of `HistoryStore` that write and find jobs.

#include <algorithm>
#include <ranges>

#include "agent/history/history_store.h"
#include "agent/history/schema.h"
#include "agent/history/usage_table.h"
#include "usage/meter.h"

namespace gpuward::agent {
namespace {

using store::Blob;
using store::SqlRow;

constexpr std::int64_t kJobsInPage = 256;

/// Returns the number by which the job is ranked. Jobs of equal rank are listed newest first.
double RankOf(const Job& job, JobOrder order) {
  switch (order) {
    case JobOrder::kGpuHours:
      return GpuHours(job.summary);
    case JobOrder::kWaste:
      return IdleGpuHours(job.summary).value_or(0);
    case JobOrder::kEnergy:
      return EnergyOf(job.summary).value_or(0);
    case JobOrder::kStart:
      break;
  }
  return 0;
}

/// Whether the job differs from its stored copy in more than its running totals.
bool HasNews(const std::optional<Job>& stored, const Job& job) {
  return !stored || job.state != JobState::kRunning || stored->name != job.name ||
         stored->user != job.user || stored->labels != job.labels ||
         stored->summary.fault_count != job.summary.fault_count;
}

}  // namespace

bool JobFilter::Admits(const Job& job) const {
  const auto is_selected = [&](const UsageAccount& account) {
    return std::ranges::count(uuids, account.gpu_uuid) > 0;
  };
  return query.Admits(job) && job.uid == uid.value_or(job.uid) &&
         (uuids.empty() || std::ranges::any_of(job.summary.accounts, is_selected));
}

Result<> HistoryStore::WriteJobsAndUsage() {
  store::SqliteDatabase& database = *database_;
  TRY(BookEarlierJobs(database));
  UsageBookings bookings = unheld_usage_;
  for (const Job& job : jobs_ | std::views::values) {
    std::optional<Job> stored;
    TRY(database.Run("SELECT record FROM jobs WHERE serial = ?", {job.serial},
                     [&](const SqlRow& row) { stored = wire::DecodeRecord<Job>(row.Bytes(0)); }));
    bookings.AddProgress(stored ? &*stored : nullptr, job);
    TRY(database.Run("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     {job.serial, job.id, static_cast<int>(job.kind), job.run, job.uid,
                      job.state == JobState::kRunning ? 1 : 0, UnixSeconds(job.summary.end),
                      Blob{wire::Encode(job)}}));
    if (HasNews(stored, job)) TRY(NoteChange(database, {wire::RecordKind::kJob, job.serial}));
  }
  if (rounds_.capacity) TRY(WriteBookedUntil(database, *rounds_.capacity));
  return AddDailyUsage(database, bookings);
}

std::vector<Job> HistoryStore::Jobs(const JobFilter& filter, std::vector<Job> running) {
  std::map<std::int64_t, Job> unsaved = jobs_;
  for (Job& job : running) unsaved.insert_or_assign(job.serial, std::move(job));
  std::vector<Job> jobs;
  for (const std::int64_t serial : SelectJobs(filter, unsaved)) {
    if (auto newer = unsaved.extract(serial)) {
      jobs.push_back(std::move(newer.mapped()));
      continue;
    }
    Query("SELECT record FROM jobs WHERE serial = ?", {serial}, [&](const SqlRow& row) {
      if (auto job = Decode<Job>(row.Bytes(0))) jobs.push_back(*std::move(job));
    });
  }
  return jobs;
}

// Only the ranks are kept, because a late page follows many jobs, and a job can be large.
std::vector<std::int64_t> HistoryStore::SelectJobs(const JobFilter& filter,
                                                   std::map<std::int64_t, Job>& unsaved) {
  const JobQuery& query = filter.query;
  const std::size_t wanted = query.offset + query.limit;
  std::set<std::pair<double, std::int64_t>, std::greater<>> ranked;
  const auto consider = [&](const Job& job) {
    if (filter.Admits(job)) ranked.emplace(RankOf(job, query.order), job.serial);
    if (ranked.size() > wanted) ranked.erase(std::prev(ranked.end()));
  };
  for (Job& job : unsaved | std::views::values) {
    CountRuns(job);
    consider(job);
  }
  // Jobs are read in pages, because the newest few are usually enough.
  std::int64_t before = INT64_MAX;
  const auto enough = [&] {
    return query.order == JobOrder::kStart && ranked.size() == wanted &&
           before <= ranked.rbegin()->second;
  };
  for (std::int64_t rows = kJobsInPage; rows == kJobsInPage && !enough();) {
    rows = 0;
    Query(query.id ? "SELECT serial, record FROM jobs WHERE id = ?1 AND last >= ?2 AND "
                     "?3 IN (-1, uid) AND serial < ?4 ORDER BY serial DESC LIMIT ?5"
                   : "SELECT serial, record FROM jobs WHERE last >= ?2 AND "
                     "?3 IN (-1, uid) AND serial < ?4 ORDER BY serial DESC LIMIT ?5",
          {query.id.value_or(""), UnixSeconds(query.from),
           filter.uid ? std::int64_t{*filter.uid} : -1, before, kJobsInPage},
          [&](const SqlRow& row) {
            ++rows;
            before = row.Integer(0);
            if (enough() || unsaved.contains(before)) return;
            if (const auto job = Decode<Job>(row.Bytes(1))) consider(*job);
          });
  }
  auto serials = ranked | std::views::drop(query.offset) | std::views::values;
  return {serials.begin(), serials.end()};
}

void HistoryStore::CountRuns(Job& job) {
  if (job.run != 0) return;
  // A scheduler's job IDs are shared by all users. For manual jobs, each user has separate IDs.
  const bool any_user = job.kind != JobKind::kManual;
  Query(
      "SELECT max(run + (serial != ?1)) FROM jobs WHERE id = ?2 AND kind = ?3 AND serial <= ?1 "
      "AND ?4 IN (-1, uid)",
      {job.serial, job.id, static_cast<int>(job.kind), any_user ? -1 : std::int64_t{job.uid}},
      [&](const SqlRow& row) { job.run = static_cast<int>(row.Integer(0)); });
  for (const Job& other : jobs_ | std::views::values) {
    if (other.id == job.id && other.kind == job.kind && (any_user || other.uid == job.uid) &&
        other.serial <= job.serial)
      job.run = std::max(job.run, other.run + (other.serial == job.serial ? 0 : 1));
  }
  job.run = std::max(job.run, 1);
}

}  // namespace gpuward::agent
