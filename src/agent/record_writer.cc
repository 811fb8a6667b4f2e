#include "agent/record_writer.h"

#include <utility>

namespace gpuward::agent {
namespace {

// If the agent is killed, it loses at most this much of the jobs' totals and of the history.
constexpr std::chrono::seconds kJobsPeriod{5};
constexpr std::chrono::seconds kHistoryPeriod{20};

}  // namespace

RecordWriter::RecordWriter(StoreWorker& store_worker, HealthMonitor& monitor, CardTracker& cards,
                           UsageAccounting& accounting, EventFeed& feed, bool save_at_exit,
                           net::Task publish_soon)
    : store_worker_(store_worker),
      monitor_(monitor),
      cards_(cards),
      accounting_(accounting),
      feed_(feed),
      save_at_exit_(save_at_exit),
      publish_soon_(std::move(publish_soon)) {}

RecordWriter::~RecordWriter() {
  if (!save_at_exit_ || !node_) return;
  cards_.SaveAllSoon();
  StoreChanges last = TakeChanges(true);
  last.health = monitor_.Record();
  Save(std::move(last), [] {});
}

void RecordWriter::SaveIfDue(std::shared_ptr<const Node> node, std::vector<Event> events) {
  node_ = std::move(node);
  JobTracker& jobs = accounting_.Jobs();
  const bool jobs_changed = jobs.TakeChange();
  const bool cards_changed = cards_.Update(*node_, monitor_.Record(), monitor_.FaultsElsewhere());
  const bool urgent = monitor_.TakeChange() || jobs_changed || cards_changed || !events.empty() ||
                      !waiters_.empty();
  if (jobs.TakeSharing()) jobs_due_ = {};
  // Queries find an era that has ended only in the database, so its summaries are saved at once.
  const std::int64_t era = accounting_.History().Era();
  const bool history_due = std::exchange(era_, era) != era ||
                           (node_->taken_at >= history_due_ && !store_worker_.IsBusy());
  const bool jobs_due = node_->taken_at >= jobs_due_ && !store_worker_.IsBusy() &&
                        (!jobs.Running().empty() || !store_worker_.StoreError().empty());
  if (!urgent && !history_due && !jobs_due) return;

  StoreChanges changes = TakeChanges(history_due);
  changes.events = events;
  changes.durable = urgent;
  if (urgent) changes.health = monitor_.Record();
  Save(std::move(changes),
       [this, events = std::move(events), waiters = std::exchange(waiters_, {})] {
         for (const Event& event : events) feed_.Announce(*node_, event);
         for (const net::Task& waiter : waiters) waiter();
       });
}

void RecordWriter::AfterNextSave(net::Task done) {
  waiters_.push_back(std::move(done));
  if (node_) publish_soon_();
}

void RecordWriter::SaveDiagRun(const DiagReport& report, wire::SpeedBaselines baselines) {
  // A report of progress is soon replaced, so it does not add to the queue of a slow disk.
  if (report.running && store_worker_.IsBusy()) return;
  Save({.durable = report.ended_at.has_value(),
        .diag_run = report,
        .speed_baselines = std::move(baselines)},
       [] {});
}

StoreChanges RecordWriter::TakeChanges(bool with_history) {
  JobTracker& jobs = accounting_.Jobs();
  StoreChanges changes{.jobs = jobs.TakeEnded()};
  changes.jobs.insert(changes.jobs.end(), jobs.Running().begin(), jobs.Running().end());
  changes.cards = cards_.TakeChanges();
  changes.unheld_usage = accounting_.Unheld().Take();
  changes.unheld_usage.Add(jobs.TakeSharedActivity());
  changes.rounds.jobs = accounting_.JobsRounds();
  changes.rounds.capacity = accounting_.Unheld().Progress();
  jobs_due_ = node_->taken_at + kJobsPeriod;
  if (with_history) {
    changes.summaries = accounting_.TakeChangedSummaries();
    changes.rounds.history = accounting_.HistoryRounds();
    // Until the node is ready every round is saved, so that the next agent can resume from one.
    if (node_->ready) history_due_ = node_->taken_at + kHistoryPeriod;
  }
  return changes;
}

void RecordWriter::Save(StoreChanges changes, net::Task done) {
  const bool is_important = changes.durable;
  store_worker_.Post(
      [changes = std::move(changes), max_bytes = max_bytes_,
       now = node_->time](HistoryStore& history_store) mutable {
        history_store.Save(std::move(changes), max_bytes, now);
      },
      [this, is_important, done = std::move(done)] {
        if (is_important) on_important_save_();
        done();
      });
}

}  // namespace gpuward::agent
