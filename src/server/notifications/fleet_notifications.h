// Runs a server's `Notifier`: it shows the notifier each node that has changed, and keeps the file
// of warnings that `gpuward doctor` reads. Use it on the event loop's thread only.
#pragma once

#include <unordered_map>

#include "notify/notifier.h"
#include "server/notifications/presence_tracker.h"
#include "server/records/database_worker.h"

namespace gpuward::server {

class FleetNotifications {
 public:
  struct Settings {
    bool is_shared = false;  ///< Other replicas may use the database too.
    std::chrono::nanoseconds report_interval{};
    std::string warnings_file;
    std::string sysroot;
  };

  FleetNotifications(net::EventLoop& loop, NodeRegistry& registry, DatabaseWorker& database_worker,
                     Settings settings);

  notify::Notifier& Notifier() { return notifier_; }

 private:
  struct ObservedNode {
    PresenceTracker tracker;
    std::shared_ptr<const NodeEntry> entry = {};
    notify::Presence presence = notify::Presence::kUnknown;
  };

  void ObserveNodes();
  void WriteWarnings();

  NodeRegistry& registry_;
  Settings settings_;
  std::unordered_map<std::string, ObservedNode> nodes_;
  std::chrono::nanoseconds observed_at_{};
  Worker file_writer_;
  notify::Notifier notifier_;
  net::Timer timer_;
};

}  // namespace gpuward::server
