// The agent's database of summaries, jobs, daily usage, events, diagnostic runs, cards and
// remembered health. It blocks on the disk, and is used by one thread at a time. Records that
// cannot be written wait in memory, up to a limit, and queries find them there.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "agent/history/card_tracker.h"
#include "agent/history/change_log.h"
#include "agent/history/history_range.h"
#include "agent/history/summary_builder.h"
#include "base/system/file.h"
#include "store/sqlite.h"
#include "usage/job_overview.h"
#include "wire/diag/messages.h"
#include "wire/records/records.h"

namespace gpuward::agent {

/// What one call of `HistoryStore::Save` writes, in one transaction.
struct StoreChanges {
  Summaries summaries = {};
  std::vector<Job> jobs = {};
  std::vector<Event> events = {};
  std::optional<NodeHealthRecord> health = {};
  StoredRounds rounds = {};  ///< The last rounds that these summaries and jobs include.
  bool durable = false;      ///< Whether the changes must survive a power cut.
  std::optional<DiagReport> diag_run = {};  ///< It replaces an earlier report of the same run.
  wire::SpeedBaselines speed_baselines = {};
  UsageBookings unheld_usage = {};  ///< What has been booked apart from the jobs' own use.
  std::vector<CardChange> cards = {};
};

/// Selects the events that a query returns.
struct EventFilter {
  bool Admits(const Event& event) const;

  WallTime from = {};
  WallTime to = WallTime::max();
  /// With this event ID, the query returns the first `limit` events after that ID. Without it, the
  /// query returns the last `limit` events.
  std::optional<std::int64_t> after = {};
  std::vector<std::string> uuids = {};  ///< An empty list matches any GPU.
  std::size_t limit = 1000;
};

/// Selects the jobs that a query returns. A job must match every member that is set.
struct JobFilter {
  bool Admits(const Job& job) const;

  JobQuery query = {};
  std::optional<std::uint32_t> uid = {};
  std::vector<std::string> uuids = {};  ///< An empty list matches any GPU.
};

/// Selects the diagnostic runs that a query returns, which are the last `limit` that match.
struct DiagFilter {
  // The run must have started in this period.
  WallTime from = {};
  WallTime to = WallTime::max();
  /// The run must have one of these GPUs, and its other GPUs are left out. An empty list matches
  /// any.
  std::vector<std::string> uuids = {};
  std::size_t limit = 100;
};

class HistoryStore {
 public:
  /// What a starting agent needs from the database.
  struct Stored {
    NodeHealthRecord health;
    /// The jobs that were running, and recent jobs that left processes behind.
    std::vector<Job> jobs;
    std::int64_t last_id = 0;  ///< The highest ID of any event or job.
    StoredRounds rounds;
    std::vector<std::string> gpus_in_history;  ///< The UUIDs that summaries or events name.
    std::vector<DiagReport> unfinished_diag_runs;
    wire::SpeedBaselines speed_baselines;
    StoredCards cards;
  };

  /// If `path` is empty, nothing is ever written.
  explicit HistoryStore(std::string path) : path_(std::move(path)) {}

  /// Reads what a starting agent needs. Call it before any other method. If the file exists but
  /// cannot be read, this object never writes to that file.
  Stored Load();

  /// Writes the changes, and then deletes old data as needed to stay within `max_bytes`.
  void Save(StoreChanges changes, std::int64_t max_bytes, WallTime now);

  /// Returns why nothing is being stored, or an empty string if storing works.
  const std::string& StoreError() const { return store_error_; }

  /// Returns why a query since the last call could not read all stored data, or an empty string.
  std::string TakeReadError() { return std::exchange(read_error_, {}); }

  /// Returns the matching events, oldest first.
  std::vector<Event> Events(const EventFilter& filter);
  /// Returns the matching jobs in the query's order. `running` has the current state of the running
  /// jobs.
  std::vector<Job> Jobs(const JobFilter& filter, std::vector<Job> running);
  /// Returns the matching runs, oldest first.
  std::vector<DiagReport> DiagRuns(const DiagFilter& filter);
  std::optional<DiagReport> FindDiagRun(const std::string& id);
  /// Sets `job.run` from the number of earlier jobs with the same ID, unless it is already set.
  void CountRuns(Job& job);
  /// Adds the stored summaries that the range needs.
  void Complete(HistoryRange& history_range);
  /// Calls `each` with the stored usage of the days from `first` up to, but not including, `end`.
  /// Returns the first day that has any stored usage.
  std::optional<Day> ForEachDailyUsage(Day first, Day end,
                                       const std::function<void(const DailyUsage&)>& each);

  /// Ties the change log to the node's name in its fleet, as `UseNodeName` explains.
  Result<> SetNodeName(const std::string& node);

  /// Returns the next records for the fleet's server. Records that wait in memory are not included.
  Result<wire::RecordBatch> NextBatch(const BatchRequest& request);

 private:
  Result<> Open();
  Result<> Read(Stored& stored);
  Result<> ReadDiagRecords(Stored& stored);
  Result<> Write(bool durable);
  Result<> WriteJobsAndUsage();
  Result<> WriteDiagRecords();
  /// Notes the running totals in the change log. They change at every save, and would otherwise go
  /// to the server along with every other change.
  Result<> NoteProgress();
  /// Returns the serial numbers of the jobs that `Jobs` returns.
  std::vector<std::int64_t> SelectJobs(const JobFilter& filter,
                                       std::map<std::int64_t, Job>& unsaved);
  /// For a damaged record, it returns nothing and sets the read error.
  template <typename Record>
  std::optional<Record> Decode(std::string_view bytes) {
    std::optional<Record> record = wire::DecodeRecord<Record>(bytes);
    if (!record) read_error_ = "a record in " + path_ + " is damaged";
    return record;
  }
  /// Runs a query, unless there is no usable database.
  void Query(std::string_view sql, std::initializer_list<store::SqlValue> values,
             const std::function<void(const store::SqlRow&)>& each);

  std::string path_;
  Fd lock_;
  std::unique_ptr<store::SqliteDatabase> database_;
  bool disabled_ = false;
  std::string store_error_;
  std::string read_error_;
  WallTime expired_at_;

  Summaries summaries_;
  std::map<std::int64_t, Job> jobs_;
  std::map<std::int64_t, Event> events_;
  std::optional<NodeHealthRecord> health_;
  StoredRounds rounds_;
  std::vector<DiagReport> diag_runs_;  // Oldest first.
  wire::SpeedBaselines speed_baselines_;
  UsageBookings unheld_usage_;
  std::map<std::pair<WallTime, std::string>, CardChange> cards_;  // By creation and UUID.
  std::set<Day> noted_days_;    // The days whose summaries this agent has put in the change log.
  std::set<Day> changed_days_;  // The days whose summaries have changed since `NoteProgress`.
};

}  // namespace gpuward::agent
