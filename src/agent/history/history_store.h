// All that the agent stores: summaries, jobs, events and remembered health. For use by one thread
// at a time. What cannot be written waits in memory, within bounds, and is found there by queries.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/history/history_range.h"
#include "agent/jobs/accounting.h"
#include "base/system/file.h"
#include "store/database.h"
#include "usage/job.h"

namespace gpuward::agent {

struct Changes {
  Summaries summaries = {};
  std::vector<Job> jobs = {};
  std::vector<Event> events = {};
  std::optional<HealthRecord> health = {};
  StoredRounds rounds = {};  ///< Up to which these summaries and these jobs reach.
  bool durable = false;      ///< Whether they have to outlast a power cut.
};

struct EventFilter {
  bool Admits(const Event& event) const;

  WallTime from = {};
  WallTime to = WallTime::max();
  std::optional<std::int64_t> after = {};  ///< An ID. With it the first ones count, else the last.
  std::vector<std::string> uuids = {};     ///< Empty for any GPU.
  std::size_t limit = 1000;
};

struct JobFilter {
  bool Admits(const Job& job) const;

  std::optional<std::string> id = {};
  std::optional<std::int64_t> run = {};
  std::optional<std::uint32_t> uid = {};
  std::optional<std::string> user = {};  ///< A name or a number.
  WallTime from = {};                    ///< It had not ended by then.
  std::vector<std::string> uuids = {};   ///< Empty for any GPU.
  std::size_t limit = 100;
};

class HistoryStore {
 public:
  struct Stored {
    HealthRecord health;
    std::vector<Job> jobs;     ///< Those that were running, and recent ones that left processes.
    std::int64_t last_id = 0;  ///< Of any event or job.
    StoredRounds rounds;
    std::vector<std::string> gpus_in_history;  ///< The UUIDs that summaries or events name.
  };

  /// With no path, nothing is ever written.
  explicit HistoryStore(std::string path) : path_(std::move(path)) {}

  /// Call it first. If a file is there but cannot be read, it is left alone for good.
  Stored Load();

  void Save(Changes changes, std::int64_t most_bytes, WallTime now);

  /// Why nothing is being stored. Empty if all is well.
  const std::string& Trouble() const { return trouble_; }

  /// Why the queries since the last call could not read all that is stored. Empty if they could.
  std::string TakeReadError() { return std::exchange(read_error_, {}); }

  /// Oldest first.
  std::vector<Event> Events(const EventFilter& filter);
  /// Newest first. `running` are the present states of the running ones.
  std::vector<Job> Jobs(const JobFilter& filter, std::vector<Job> running);
  /// Sets its run, if that is not known yet.
  void CountRuns(Job& job);
  void Complete(HistoryRange& history_range);

 private:
  Result<> Open();
  Result<> Read(Stored& stored);
  Result<> Write(bool durable);
  /// None, with a read error, for a record that is damaged.
  template <typename Record>
  std::optional<Record> Decode(std::string_view bytes);
  /// Does nothing if there is nothing to read.
  void Query(std::string_view sql, std::initializer_list<store::Value> values,
             const std::function<void(const store::Row&)>& each);

  std::string path_;
  Fd lock_;
  std::unique_ptr<store::Database> database_;
  bool given_up_ = false;
  std::string trouble_;
  std::string read_error_;
  WallTime expired_at_;

  Summaries summaries_;
  std::map<std::int64_t, Job> jobs_;
  std::map<std::int64_t, Event> events_;
  std::optional<HealthRecord> health_;
  StoredRounds rounds_;
};

}  // namespace gpuward::agent
