#include "agent/history/history_store.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <ranges>

#include "agent/history/card_table.h"
#include "agent/history/schema.h"
#include "agent/history/usage_table.h"
#include "base/text/strings.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using store::Blob;
using store::SqlRow;
using wire::DecodeRecord;
using wire::Encode;
using wire::RecordKind;

// The limit for each kind of record that waits in memory because it cannot be written.
constexpr std::size_t kMaxWaiting = 1000;
constexpr std::size_t kMaxWaitingDiagRuns = 20;
constexpr std::size_t kVersionWithLastRounds = 2;
constexpr std::size_t kVersionWithDiagRuns = 3;
constexpr std::size_t kVersionWithDailyUsage = 4;

template <typename Map>
void DropOldest(Map& waiting) {
  while (waiting.size() > kMaxWaiting) waiting.erase(waiting.begin());
}

bool IsAmong(const std::string& uuid, const std::vector<std::string>& uuids) {
  return uuids.empty() || std::ranges::count(uuids, uuid) > 0;
}

std::string GpusOf(const DiagReport& report) {
  std::vector<std::string> uuids;
  for (const DeviceDiagnosis& device : report.devices) {
    if (uuids.empty() || uuids.back() != device.gpu_uuid) uuids.push_back(device.gpu_uuid);
  }
  return Join(uuids, ",");
}

}  // namespace

bool EventFilter::Admits(const Event& event) const {
  return event.id > after && event.reason.since >= from && event.reason.since <= to &&
         IsAmong(event.uuid, uuids);
}

HistoryStore::Stored HistoryStore::Load() {
  Stored stored;
  if (path_.empty() || !Exists(path_)) return stored;
  Result<> loaded = Open();
  if (loaded && database_->Version() > 0) loaded = Read(stored);
  if (!loaded) {
    store_error_ = MessageWithHint(loaded.error());
    disabled_ = true;
  }
  return stored;
}

Result<> HistoryStore::Open() {
  TRY(MakeDirectories(DirectoryOf(path_), 0755));
  Fd lock = TRY(gpuward::Open(path_ + ".lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  if (flock(lock.Get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    disabled_ = true;
    return Fail("another agent uses " + path_, "give this agent a --state-dir of its own");
  }
  database_ = TRY(store::SqliteDatabase::Open(path_, HistorySchema()));
  lock_ = std::move(lock);
  return {};
}

Result<> HistoryStore::Read(Stored& stored) {
  bool intact = true;
  TRY(database_->Run("SELECT record FROM health", {}, [&](const SqlRow& row) {
    const auto health = DecodeRecord<NodeHealthRecord>(row.Bytes(0));
    intact = health.has_value();
    stored.health = health.value_or(NodeHealthRecord());
  }));
  TRY(database_->Run(
      "SELECT record FROM jobs WHERE serial IN (SELECT serial FROM jobs WHERE running UNION "
      "SELECT * FROM (SELECT serial FROM jobs WHERE kind != 0 ORDER BY serial DESC LIMIT 200))",
      {}, [&](const SqlRow& row) {
        auto job = DecodeRecord<Job>(row.Bytes(0));
        intact = intact && job;
        if (job && (job->state == JobState::kRunning || !job->leftovers.empty()))
          stored.jobs.push_back(*std::move(job));
      }));
  TRY(database_->Run(
      "SELECT gpu FROM summaries WHERE seconds = 86400 UNION SELECT gpu FROM events", {},
      [&](const SqlRow& row) { stored.gpus_in_history.emplace_back(row.Bytes(0)); }));
  if (database_->Version() >= kVersionWithLastRounds) {
    TRY(database_->Run("SELECT reached_by, record FROM last_rounds", {}, [&](const SqlRow& row) {
      (row.Bytes(0) == "jobs" ? stored.rounds.jobs : stored.rounds.history) =
          DecodeRecord<LastRounds>(row.Bytes(1));
    }));
  }
  if (database_->Version() >= kVersionWithDiagRuns) TRY(ReadDiagRecords(stored));
  if (database_->Version() >= kVersionWithDailyUsage)
    stored.rounds.capacity = TRY(ReadBookedUntil(*database_));
  stored.cards = TRY(ReadCards(*database_, database_->Version() >= kVersionWithDailyUsage));
  stored.last_id = std::max(TRY(database_->Integer("SELECT max(id) FROM events")),
                            TRY(database_->Integer("SELECT max(serial) FROM jobs")));
  return intact ? Result<>() : database_->MarkDamaged("a record cannot be read");
}

Result<> HistoryStore::ReadDiagRecords(Stored& stored) {
  bool intact = true;
  TRY(database_->Run("SELECT record FROM diag_runs WHERE running", {}, [&](const SqlRow& row) {
    auto report = wire::DecodeDiagReport(row.Bytes(0));
    intact = intact && report;
    if (report) stored.unfinished_diag_runs.push_back(*std::move(report));
  }));
  TRY(database_->Run("SELECT gpu, record FROM speed_baselines", {}, [&](const SqlRow& row) {
    auto baseline = wire::DecodeBaseline(row.Bytes(1));
    intact = intact && baseline;
    if (baseline) stored.speed_baselines.emplace(row.Bytes(0), *std::move(baseline));
  }));
  return intact ? Result<>() : database_->MarkDamaged("a record cannot be read");
}

void HistoryStore::Save(StoreChanges changes, std::int64_t max_bytes, WallTime now) {
  for (auto& [key, usage] : changes.summaries) summaries_.insert_or_assign(key, usage);
  for (Event& event : changes.events) events_.emplace(event.id, std::move(event));
  for (Job& job : changes.jobs) {
    CountRuns(job);
    jobs_.insert_or_assign(job.serial, std::move(job));
  }
  if (changes.health) health_ = std::move(changes.health);
  if (changes.rounds.history) rounds_.history = std::move(changes.rounds.history);
  if (changes.rounds.jobs) rounds_.jobs = std::move(changes.rounds.jobs);
  if (changes.rounds.capacity) rounds_.capacity = std::move(changes.rounds.capacity);
  unheld_usage_.Add(changes.unheld_usage);
  for (CardChange& change : changes.cards) {
    CardChange& waiting = cards_[{change.record.created_at, change.record.identity.uuid}];
    waiting.record = std::move(change.record);
    waiting.is_for_server |= change.is_for_server;
  }
  if (changes.diag_run) {
    const auto same = std::ranges::find(diag_runs_, changes.diag_run->id, &DiagReport::id);
    (same == diag_runs_.end() ? diag_runs_.emplace_back() : *same) = *std::move(changes.diag_run);
  }
  for (auto& [uuid, baseline] : changes.speed_baselines)
    speed_baselines_[uuid] = std::move(baseline);

  if (path_.empty() || disabled_) {
    summaries_.clear();
    unheld_usage_ = {};
  } else {
    Result<> outcome = Write(changes.durable);
    if (outcome && abs(now - expired_at_) > 1h)
      outcome = DeleteExpired(*database_, expired_at_ = now);
    if (outcome) outcome = ShrinkToFit(*database_, max_bytes);
    store_error_ = outcome ? "" : MessageWithHint(outcome.error());
    disabled_ = disabled_ || (database_ && database_->IsDamaged());
  }
  DropOldest(summaries_);  // The order of the keys drops the minutes first.
  DropOldest(jobs_);
  DropOldest(events_);
  DropOldest(cards_);
  if (diag_runs_.size() > kMaxWaitingDiagRuns) diag_runs_.erase(diag_runs_.begin());
}

Result<> HistoryStore::Write(bool durable) {
  if (!database_) TRY(Open());
  store::SqliteDatabase& database = *database_;
  TRY(database.MakeWritable());
  TRY(database.Transact(durable || !store_error_.empty(), [&]() -> Result<> {
    for (const auto& [key, usage] : summaries_) {
      TRY(database.Run("REPLACE INTO summaries VALUES (?, ?, ?, ?, ?, ?)",
                       {LengthOf(key.resolution).count(), UnixSeconds(key.start), key.device.gpu,
                        key.device.partition, key.era, Blob{Encode(usage)}}));
      const Day day = DayOf(key.start);
      if (key.resolution == Resolution::kDay && !noted_days_.contains(day))
        TRY(NoteChange(database, {RecordKind::kGpuDay, day}));
    }
    TRY(WriteJobsAndUsage());
    for (const Event& event : events_ | std::views::values) {
      TRY(database.Run(
          "REPLACE INTO events VALUES (?, ?, ?, ?)",
          {event.id, UnixSeconds(event.reason.since), event.uuid, Blob{Encode(event)}}));
      TRY(NoteChange(database, {RecordKind::kEvent, event.id}));
    }
    for (const CardChange& card : cards_ | std::views::values) TRY(WriteCard(database, card));
    if (health_) TRY(database.Run("REPLACE INTO health VALUES (1, ?)", {Blob{Encode(*health_)}}));
    for (const auto& [reached_by, rounds] :
         {std::pair<std::string_view, const std::optional<LastRounds>&>("history", rounds_.history),
          {"jobs", rounds_.jobs}}) {
      if (rounds)
        TRY(database.Run("REPLACE INTO last_rounds VALUES (?, ?)",
                         {reached_by, Blob{Encode(*rounds)}}));
    }
    return WriteDiagRecords();
  }));
  for (const SummaryKey& key : summaries_ | std::views::keys) {
    noted_days_.insert(DayOf(key.start));
    changed_days_.insert(DayOf(key.start));
  }
  unheld_usage_ = {};
  diag_runs_.clear();
  speed_baselines_.clear();
  summaries_.clear();
  jobs_.clear();
  events_.clear();
  cards_.clear();
  health_.reset();
  rounds_ = {};
  return {};
}

Result<> HistoryStore::NoteProgress() {
  std::vector<RecordKey> keys;
  keys.reserve(changed_days_.size());
  for (const Day day : changed_days_) keys.push_back({RecordKind::kGpuDay, day});
  TRY(database_->Run("SELECT serial FROM jobs WHERE running", {}, [&](const SqlRow& row) {
    keys.push_back({RecordKind::kJob, row.Integer(0)});
  }));
  if (keys.empty()) return {};
  TRY(database_->Transact(false, [&]() -> Result<> {
    for (const RecordKey& key : keys) TRY(NoteChange(*database_, key));
    return {};
  }));
  changed_days_.clear();
  return {};
}

Result<> HistoryStore::SetNodeName(const std::string& node) {
  if (!database_ || disabled_ || database_->Version() < kVersionWithDailyUsage)
    return Fail("nothing is being stored");
  return UseNodeName(*database_, node);
}

Result<wire::RecordBatch> HistoryStore::NextBatch(const BatchRequest& request) {
  TRY(SetNodeName(request.node));
  // On a full disk this fails, and what has been stored can still be sent.
  if (request.with_progress) std::ignore = NoteProgress();
  return ReadBatch(*database_, request);
}

std::optional<Day> HistoryStore::ForEachDailyUsage(
    Day first, Day end, const std::function<void(const DailyUsage&)>& each) {
  std::optional<Day> oldest;
  if (!disabled_ && database_ && database_->Version() < kVersionWithDailyUsage) return oldest;
  Query("SELECT day FROM daily_usage ORDER BY day LIMIT 1", {},
        [&](const SqlRow& row) { oldest = row.Integer(0); });
  Query("SELECT record FROM daily_usage WHERE day >= ? AND day < ?", {first, end},
        [&](const SqlRow& row) {
          const std::optional<DailyUsage> usage = wire::DecodeDailyUsage(row.Bytes(0));
          if (usage) each(*usage);
          if (!usage) read_error_ = "a record in " + path_ + " is damaged";
        });
  return oldest;
}

Result<> HistoryStore::WriteDiagRecords() {
  for (const DiagReport& report : diag_runs_) {
    const bool is_routine =
        report.level == DiagLevel::kQuick && VerdictOf(report) == Verdict::kPass;
    TRY(database_->Run(
        "INSERT INTO diag_runs VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE "
        "SET time = ?2, running = ?3, gpus = ?4, record = ?5, routine = ?6",
        {report.id, UnixSeconds(report.started_at), report.ended_at ? 0 : 1, GpusOf(report),
         Blob{Encode(report)}, is_routine ? 1 : 0}));
    if (report.ended_at) TRY(NoteChange(*database_, {RecordKind::kDiagRun, 0, report.id}));
  }
  for (const auto& [uuid, baseline] : speed_baselines_) {
    TRY(database_->Run("REPLACE INTO speed_baselines VALUES (?, ?)",
                       {uuid, Blob{wire::EncodeBaseline(baseline)}}));
  }
  return {};
}

void HistoryStore::Query(std::string_view sql, std::initializer_list<store::SqlValue> values,
                         const std::function<void(const SqlRow&)>& each) {
  if (disabled_) read_error_ = store_error_;
  if (!database_ || disabled_ || database_->Version() == 0) return;
  if (const Result<> outcome = database_->Run(sql, values, each); !outcome)
    read_error_ = store_error_ = MessageWithHint(outcome.error());
  disabled_ = database_->IsDamaged();
}

std::vector<Event> HistoryStore::Events(const EventFilter& filter) {
  std::map<std::int64_t, Event> found;
  const auto add = [&](const std::optional<Event>& event) {
    if (!event || !filter.Admits(*event)) return;
    found.emplace(event->id, *event);
    if (found.size() > filter.limit)
      found.erase(filter.after ? std::prev(found.end()) : found.begin());
  };
  // The database compares only whole seconds, and `add` filters exactly, so extra rows are
  // requested.
  const auto limit = static_cast<std::int64_t>(2 * filter.limit + 100);
  Query(filter.after ? "SELECT record FROM events WHERE id > ? AND +time BETWEEN ? AND ? "
                       "AND (?4 = '' OR (gpu != '' AND instr(?4, gpu))) ORDER BY id LIMIT ?"
                     : "SELECT record FROM events WHERE id > ? AND time BETWEEN ? AND ? "
                       "AND (?4 = '' OR (gpu != '' AND instr(?4, gpu))) ORDER BY id DESC LIMIT ?",
        {filter.after.value_or(0), UnixSeconds(filter.from), UnixSeconds(filter.to),
         Join(filter.uuids, ","), limit},
        [&](const SqlRow& row) { add(Decode<Event>(row.Bytes(0))); });
  for (const Event& event : events_ | std::views::values) add(event);
  const auto events = found | std::views::values;
  return {events.begin(), events.end()};
}

std::optional<DiagReport> HistoryStore::FindDiagRun(const std::string& id) {
  const auto waiting = std::ranges::find(diag_runs_, id, &DiagReport::id);
  if (waiting != diag_runs_.end()) return *waiting;
  std::optional<DiagReport> report;
  if (!disabled_ && database_ && database_->Version() < kVersionWithDiagRuns) return report;
  Query("SELECT record FROM diag_runs WHERE id = ?", {id}, [&](const SqlRow& row) {
    report = wire::DecodeDiagReport(row.Bytes(0));
    if (!report) read_error_ = "a record in " + path_ + " is damaged";
  });
  return report;
}

std::vector<DiagReport> HistoryStore::DiagRuns(const DiagFilter& filter) {
  const auto is_wanted = [&](std::string_view uuid) {
    return IsAmong(std::string(uuid), filter.uuids);
  };
  // The reports are large, so only those that may be returned are read.
  std::vector<std::string> ids;
  if (disabled_ || !database_ || database_->Version() >= kVersionWithDiagRuns) {
    Query("SELECT id, gpus FROM diag_runs WHERE time BETWEEN ? AND ? ORDER BY serial",
          {UnixSeconds(filter.from), UnixSeconds(filter.to)}, [&](const SqlRow& row) {
            if (std::ranges::any_of(Split(row.Bytes(1), ','), is_wanted))
              ids.emplace_back(row.Bytes(0));
          });
  }
  for (const DiagReport& report : diag_runs_) {
    if (std::ranges::count(ids, report.id) == 0) ids.push_back(report.id);
  }
  std::vector<DiagReport> found;
  for (const std::string& id : ids | std::views::reverse) {
    if (found.size() == filter.limit) break;
    std::optional<DiagReport> report = FindDiagRun(id);
    if (!report || report->started_at < filter.from || report->started_at > filter.to) continue;
    std::erase_if(report->devices, [&](const auto& device) { return !is_wanted(device.gpu_uuid); });
    if (!report->devices.empty()) found.push_back(*std::move(report));
  }
  std::ranges::reverse(found);
  return found;
}

void HistoryStore::Complete(HistoryRange& history_range) {
  const auto oldest = [&](Resolution resolution) {
    WallTime start;
    Query("SELECT min(start) FROM summaries WHERE seconds = ?", {LengthOf(resolution).count()},
          [&](const SqlRow& row) { start += std::chrono::seconds(row.Integer(0)); });
    return start;
  };
  for (const SummaryRange& range : history_range.Ranges(oldest)) {
    Query(
        "SELECT gpu, part, record FROM summaries WHERE seconds = ? AND start >= ? AND start < ? "
        "AND (era = ?) = ?",
        {LengthOf(range.resolution).count(), UnixSeconds(range.from), UnixSeconds(range.to),
         range.era, range.in_era ? 1 : 0},
        [&](const SqlRow& row) {
          if (const auto usage = Decode<Usage>(row.Bytes(2)))
            history_range.Add({std::string(row.Bytes(0)), std::string(row.Bytes(1))}, *usage);
        });
  }
}

}  // namespace gpuward::agent
