// Decides when the health, the cards, the jobs, the history and the events are saved, and hands
// them to the database's thread. Important changes are saved at once, and running totals at fixed
// periods. All methods and callbacks run on the event loop.
#pragma once

#include <memory>
#include <vector>

#include "agent/health/event_feed.h"
#include "agent/health/monitor.h"
#include "agent/history/store_worker.h"
#include "agent/jobs/accounting.h"

namespace gpuward::agent {

class RecordWriter {
 public:
  /// The references must outlive this object. `publish_soon` asks for a new snapshot.
  RecordWriter(StoreWorker& store_worker, HealthMonitor& monitor, CardTracker& cards,
               UsageAccounting& accounting, EventFeed& feed, bool save_at_exit,
               net::Task publish_soon);
  ~RecordWriter();

  /// Sets the limit on the database's size.
  void SetMaxBytes(std::int64_t max_bytes) { max_bytes_ = max_bytes; }

  /// `task` is called after each save that was more than a save of running totals.
  void OnImportantSave(net::Task task) { on_important_save_ = std::move(task); }

  /// Saves whatever is due. Call it for each snapshot. The `events` are announced only after they
  /// have been saved, so that whoever hears of an event can also query that event.
  void SaveIfDue(std::shared_ptr<const Node> node, std::vector<Event> events);

  /// Asks for a snapshot, and calls `done` once everything up to that snapshot has been saved.
  void AfterNextSave(net::Task done);

  /// Saves a diagnostic run's report at once. Call it only after the first snapshot.
  void SaveDiagRun(const DiagReport& report, wire::SpeedBaselines baselines);

  /// Returns the snapshot of the last `SaveIfDue`, or null before the first.
  const std::shared_ptr<const Node>& LastNode() const { return node_; }

 private:
  StoreChanges TakeChanges(bool with_history);
  void Save(StoreChanges changes, net::Task done);

  StoreWorker& store_worker_;
  HealthMonitor& monitor_;
  CardTracker& cards_;
  UsageAccounting& accounting_;
  EventFeed& feed_;
  bool save_at_exit_;
  net::Task publish_soon_;
  net::Task on_important_save_ = [] {};
  std::int64_t max_bytes_ = 0;

  std::shared_ptr<const Node> node_;
  std::int64_t era_ = 0;  // `RecentHistory::Era` at the last snapshot.
  std::vector<net::Task> waiters_;
  std::chrono::nanoseconds jobs_due_{};
  std::chrono::nanoseconds history_due_{};
};

}  // namespace gpuward::agent
