#include "agent/recorder.h"

#include <unistd.h>

#include <algorithm>

#include "agent/jobs/job_notes.h"
#include "base/text/strings.h"
#include "config/directories.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// As much as a killed agent can lose.
constexpr auto kJobsPeriod = 5s;
constexpr auto kHistoryPeriod = 20s;
constexpr auto kKernelLogPeriod = 250ms;
// Every epilog leaves a note before it asks. One that is older than this has not been answered.
constexpr auto kLongestStop = 6s;

}  // namespace

Recorder::Recorder(net::EventLoop& loop, const Machine& machine, const std::string& database,
                   const std::string& runtime_dir, net::Task publish_soon)
    : publish_soon_(std::move(publish_soon)),
      stores_(!database.empty()),
      runtime_dir_(runtime_dir),
      store_worker_(loop, database, publish_soon_),
      stored_(store_worker_.Load()),
      monitor_(std::move(stored_.health), machine.BootId(), stored_.gpus_in_history),
      accounting_(JobTracker(std::move(stored_.jobs), machine.BootId(),
                             [&](const Job& job) { return NotedEnd(runtime_dir, job); }),
                  stored_.rounds, machine.BootId()),
      feed_(loop),
      kernel_log_path_(machine.kernel_log),
      kernel_log_due_(loop, [this] { ReadKernelLog(); }) {
  if (!stores_) return;
  const std::string ended = runtime_dir + config::kEndedJobsDirectory;
  AfterNextTake([this, ended, files = ListDirectory(ended)] {
    if (!store_worker_.Trouble().empty()) return;
    for (const std::string& file : files) unlink(fmt::format("{}/{}", ended, file).c_str());
  });
}

Recorder::~Recorder() {
  if (!stores_ || !node_) return;
  Changes last = Collect(true);
  last.health = monitor_.Record();
  Store(std::move(last), [] {});
}

void Recorder::Configure(const config::Policy& policy, config::Privacy privacy) {
  monitor_.Configure(policy.health);
  if (stores_) feed_.SetCommand(policy.health.on_change);
  most_bytes_ = policy.history_bytes;
  if (std::exchange(privacy_, privacy) != privacy) feed_.EndSubscriptions();
  wants_xids_ = !policy.disabled.Has(Collector::kFaults);
  if (!wants_xids_) kernel_log_.reset();
}

void Recorder::OnXid(Xid xid, int probe) {
  ReadKernelLog();  // The log's line comes first, and says more.
  monitor_.OnXid(std::move(xid), probe);
  publish_soon_();
}

void Recorder::Take(const std::shared_ptr<Node>& node) {
  node_ = node;
  if (wants_xids_ && !kernel_log_ &&
      std::ranges::count(node->gpus, Vendor::kNvidia, &Gpu::vendor) > 0)
    OpenKernelLog();
  if (kernel_log_ && !*kernel_log_) node->agent.kernel_log_error = kernel_log_->error().message;
  node->agent.store_error = store_worker_.Trouble();
  if (!store_worker_.Trouble().empty())
    node->agent.warnings.push_back("nothing is being stored: " + store_worker_.Trouble());

  if (stores_) EndNotedJobs(*node);
  const bool started_late = stores_ && StartNotedJobs(*node);
  TheJobs().Annotate(*node);
  std::vector<Event> events = monitor_.Judge(*node);
  for (Event& event : events) event.id = NextId(node->time);
  const std::int64_t era = TheHistory().Era();
  accounting_.Take(*node, events);

  const bool news =
      monitor_.TakeChange() || !after_take_.empty() || started_late || TheJobs().HasEnded();
  if (TheJobs().TakeSharing()) jobs_due_ = {};
  // An era that has ended is found only among what is stored.
  const bool history_due =
      era != TheHistory().Era() || (node->taken_at >= history_due_ && !store_worker_.IsBusy());
  const bool jobs_due = node->taken_at >= jobs_due_ && !store_worker_.IsBusy() &&
                        (!TheJobs().Running().empty() || !store_worker_.Trouble().empty());
  if (!news && !history_due && !jobs_due) return;
  Changes changes = Collect(history_due);
  changes.events = events;
  changes.durable = news;
  if (news) changes.health = monitor_.Record();
  Store(std::move(changes), [this, events, waiters = std::exchange(after_take_, {})] {
    for (const Event& event : events) feed_.Announce(*node_, event);
    for (const net::Task& waiter : waiters) waiter();
  });
}

void Recorder::AfterNextTake(net::Task done) {
  after_take_.push_back(std::move(done));
  if (node_) publish_soon_();
}

std::int64_t Recorder::NextId(WallTime now) {
  return stored_.last_id =
             std::max<std::int64_t>(stored_.last_id + 1, now.time_since_epoch() / 1ms);
}

void Recorder::EndNotedJobs(const Node& node) {
  if (TheJobs().Running().empty() ||
      ListDirectory(runtime_dir_ + config::kEndedJobsDirectory).empty())
    return;
  TheJobs().EndLate([&](const Job& job) { return NotedEnd(runtime_dir_, job); },
                    node.taken_at - kLongestStop);
}

bool Recorder::StartNotedJobs(const Node& node) {
  std::vector<Job> jobs = TakeNotedStarts(runtime_dir_, node.boot_id);
  for (Job& job : jobs) {
    job.serial = NextId(node.time);
    const auto ended_at = NotedEnd(runtime_dir_, job);
    TheJobs().StartLate(std::move(job), ended_at, node);
  }
  return !jobs.empty();
}

void Recorder::OpenKernelLog() {
  kernel_log_ = KernelLog::Open(kernel_log_path_);
  // What cannot be cleared for good must not be dug up again by every command.
  if (*kernel_log_ && !stores_) (*kernel_log_)->Read();
  ReadKernelLog();
}

void Recorder::ReadKernelLog() {
  if (!kernel_log_ || !*kernel_log_) return;
  for (LoggedXid& logged : (*kernel_log_)->Read()) {
    if (!monitor_.TakeSequence(logged.sequence)) continue;
    monitor_.OnXid(std::move(logged.xid),
                   logged.restated ? XidMerger::kKernelRestatement : XidMerger::kKernelLog);
    publish_soon_();
  }
  kernel_log_due_.After(kKernelLogPeriod);
}

Changes Recorder::Collect(bool with_history) {
  JobTracker& jobs = TheJobs();
  Changes changes{.jobs = jobs.TakeEnded()};
  changes.jobs.insert(changes.jobs.end(), jobs.Running().begin(), jobs.Running().end());
  if (!changes.jobs.empty()) changes.rounds.jobs = accounting_.JobsRounds();
  jobs_due_ = node_->taken_at + kJobsPeriod;
  if (with_history) {
    changes.summaries = accounting_.TheHistory().TakeChanged();
    changes.rounds.history = accounting_.HistoryRounds();
    // The first rounds are stored as they come, so that the next agent has them to go on from.
    if (node_->ready) history_due_ = node_->taken_at + kHistoryPeriod;
  }
  return changes;
}

void Recorder::Store(Changes changes, net::Task done) {
  store_worker_.Post(
      [changes = std::move(changes), most_bytes = most_bytes_,
       now = node_->time](HistoryStore& history_store) mutable {
        history_store.Save(std::move(changes), most_bytes, now);
      },
      std::move(done));
}

}  // namespace gpuward::agent
