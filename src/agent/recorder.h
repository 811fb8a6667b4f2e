// Passes each round through health, history and the jobs, and has what changes stored.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/health/event_feed.h"
#include "agent/health/kernel_log.h"
#include "agent/health/monitor.h"
#include "agent/history/store_worker.h"
#include "agent/jobs/accounting.h"
#include "agent/sampling/machine.h"

namespace gpuward::agent {

class Recorder {
 public:
  /// With no `database` it keeps all in memory, and runs no command. `publish_soon` is called when
  /// a new snapshot is due.
  Recorder(net::EventLoop& loop, const Machine& machine, const std::string& database,
           const std::string& runtime_dir, net::Task publish_soon);
  ~Recorder();

  void Configure(const config::Policy& policy, config::Privacy privacy);
  void OnXid(Xid xid, int probe);

  /// Completes a snapshot that is about to be published, and takes it into account.
  void Take(const std::shared_ptr<Node>& node);

  /// Brings on a snapshot, and calls `done` once all that has changed by then is stored.
  void AfterNextTake(net::Task done);

  /// For an event or a job. It rises with each call, and with the time in milliseconds, so that it
  /// does across restarts even where nothing is stored.
  std::int64_t NextId(WallTime now);

  /// The last that was taken.
  const std::shared_ptr<const Node>& LastNode() const { return node_; }

  StoreWorker& TheArchive() { return store_worker_; }
  HealthMonitor& TheMonitor() { return monitor_; }
  EventFeed& TheFeed() { return feed_; }
  JobTracker& TheJobs() { return accounting_.TheJobs(); }
  const History& TheHistory() const { return accounting_.TheHistory(); }

 private:
  void EndNotedJobs(const Node& node);
  /// Tells whether a prolog had left any.
  bool StartNotedJobs(const Node& node);
  void OpenKernelLog();
  void ReadKernelLog();
  Changes Collect(bool with_history);
  void Store(Changes changes, net::Task done);

  net::Task publish_soon_;
  bool stores_;
  std::string runtime_dir_;
  StoreWorker store_worker_;
  HistoryStore::Stored stored_;  // Emptied into the members below.
  HealthMonitor monitor_;
  Accounting accounting_;
  EventFeed feed_;
  std::shared_ptr<const Node> node_;

  std::int64_t most_bytes_ = 0;
  config::Privacy privacy_ = config::Privacy::kAll;  // Under which the streams were opened.
  std::vector<net::Task> after_take_;
  std::chrono::nanoseconds jobs_due_{};
  std::chrono::nanoseconds history_due_{};

  std::string kernel_log_path_;
  std::optional<Result<KernelLog>> kernel_log_;  // None while it is not wanted.
  bool wants_xids_ = false;
  net::Timer kernel_log_due_;
};

}  // namespace gpuward::agent
