// Turns observations of nodes into messages, for a server and for an agent alike:
//
//   Observe --> DeriveIncidents --> one transaction --> a queue for --> DeliverySchedule --> child
//               (against what       stores the new      each target process has been told) state
//               and the news
//
// An incident leaves its queue only after the target has accepted it, so a crash at that moment
// repeats a message and never loses one. Use the notifier on the event loop's thread only.
#pragma once

#include <set>

#include "notify/delivery_process.h"
#include "notify/delivery_schedule.h"
#include "notify/incidents.h"
#include "notify/store.h"

namespace gpuward::notify {

class Notifier {
 public:
  using StoreWork = std::function<Result<>(NotificationStore&)>;

  struct Setup {
    /// Runs the work on the database's thread, in the order of the calls.
    std::function<net::AwaitCallback<Result<>>(StoreWork)> in_store;
    std::string id;  ///< Tells this process from the others that have used the database.
    /// Says whether the process with an ID still runs. It is called on the database's thread, and
    /// is set only if several processes share the database.
    std::function<Result<bool>(store::SqlConnection&, const std::string&)> is_running = {};
    std::int64_t max_incidents_in_message = 0;
    std::string sysroot;
    net::Task on_warnings_changed;
  };

  Notifier(net::EventLoop& loop, Setup setup);

  /// `key` is the name under which the node's state is stored.
  void Observe(const std::string& key, NodeObservation node);

  /// Tells the targets that follow repairs of a matter of the whole fleet. Each `key` is told only
  /// once, however often and on however many replicas this is called, so a key must identify one
  /// occurrence of the matter.
  void Announce(const std::string& key, std::string message, std::string action);

  /// Call this after changing the targets in the store.
  void ReloadTargets();

  /// Sends a test message at once, and does not retry it.
  net::AwaitCallback<Result<>> SendTest(const NotificationTarget& target, TargetAddress address);

  /// Returns the targets as they were last read from the store.
  std::vector<NotificationTarget> Targets() const;
  bool CanStore() const { return store_error_.empty(); }
  /// Says what keeps failing. Each warning starts with `kNotNotifyingPrefix`.
  const std::vector<std::string>& Warnings() const { return warnings_; }

 private:
  using Time = std::chrono::nanoseconds;

  struct Target {
    TargetQueue queue;
    DeliverySchedule schedule = {};
    Time repeat_at{};  // When Alertmanager is next sent the open faults.
  };
  struct Exchange;

  void RunSoon();
  net::Coroutine Run();
  void DeriveNews(Exchange& exchange);
  void Apply(Exchange& exchange, const Result<>& outcome);
  /// Returns when this next has to be called.
  std::optional<Time> StartDueDeliveries();
  net::Coroutine Deliver(std::string name);
  void UpdateWarnings();

  Setup setup_;
  std::map<std::string, NodeObservation> nodes_;
  std::set<std::string> changed_nodes_;
  std::vector<Incident> announcements_;
  std::string last_announced_key_;

  std::int64_t term_ = 0;    // It is 0 unless this process is the sender.
  NotifiedStates notified_;  // A copy of the stored states, while this process is the sender.
  std::map<std::string, Target> targets_;
  std::set<std::string> delivering_;
  std::set<std::string> delivered_;  // The deliveries whose outcome has not been read back yet.

  bool running_ = false;
  bool must_run_again_ = false;
  bool must_read_store_ = true;
  Time store_read_at_{};
  std::string store_error_;
  std::vector<std::string> warnings_;

  DeliveryProcesses processes_;
  net::Timer timer_;
};

}  // namespace gpuward::notify
