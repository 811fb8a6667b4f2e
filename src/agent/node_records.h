// Owns what the agent remembers from one round to the next and across restarts: the GPUs' health,
// the cards, the jobs, the history and the events. It loads them from the database and wires them
// to the writer. The stages of `Agent::Publish` update the parts, and the routes and the controller
// query the parts. All methods run on the event loop.
#pragma once

#include <memory>
#include <string>

#include "agent/record_writer.h"
#include "agent/sampling/machine.h"

namespace gpuward::agent {

class NodeRecords {
 public:
  /// If `database` is empty, everything stays in memory, and the command that the config key
  /// `health.on_change` names is never run.
  /// `publish_soon` is called whenever a new snapshot is needed.
  NodeRecords(net::EventLoop& loop, const Machine& machine, const std::string& database,
              const std::string& runtime_dir, const net::Task& publish_soon);

  void Configure(const config::NodePolicy& policy);

  /// Returns whether the agent has a database. An on-demand agent has none.
  bool IsPersistent() const { return persistent_; }

  /// Returns an ID for an event or a job. IDs rise with each call, and are at least the Unix time
  /// in milliseconds, so they rise across restarts even if nothing is stored.
  std::int64_t NextId(WallTime now);

  /// Asks for a snapshot, and calls `done` once everything up to that snapshot has been saved.
  void AfterNextSave(net::Task done) { writer_.AfterNextSave(std::move(done)); }

  /// Returns the latest snapshot, which is the one that the records reflect.
  const std::shared_ptr<const Node>& LastNode() const { return writer_.LastNode(); }

  // These two hand over what was loaded, so each is called once.
  std::vector<DiagReport> TakeUnfinishedDiagRuns() {
    return std::move(stored_.unfinished_diag_runs);
  }
  wire::SpeedBaselines TakeSpeedBaselines() { return std::move(stored_.speed_baselines); }

  StoreWorker& Store() { return store_worker_; }
  HealthMonitor& Monitor() { return monitor_; }
  EventFeed& Feed() { return feed_; }
  UsageAccounting& Accounting() { return accounting_; }
  JobTracker& Jobs() { return accounting_.Jobs(); }
  const RecentHistory& History() const { return accounting_.History(); }
  RecordWriter& Writer() { return writer_; }

 private:
  bool persistent_;
  StoreWorker store_worker_;
  HistoryStore::Stored stored_;  // The constructor moves its contents into the members below.
  std::int64_t last_id_;
  HealthMonitor monitor_;
  CardTracker cards_;
  UsageAccounting accounting_;
  EventFeed feed_;
  RecordWriter writer_;  // It is last, because its destructor saves the members above.
};

}  // namespace gpuward::agent
