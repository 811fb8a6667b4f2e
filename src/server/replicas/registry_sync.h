// Keeps the `NodeRegistry` and the database in step, in both directions, and watches the replicas'
// heartbeats to learn which replicas are running. Use it on the event loop's thread only.
#pragma once

#include <set>

#include "server/nodes/registry.h"
#include "server/records/database_worker.h"

namespace gpuward::server {

class RegistrySync {
 public:
  /// `shared` says that other replicas may read the database, in which case every report is stored.
  /// `on_node_changed` is called with the name of each node that the database had a newer row for.
  RegistrySync(net::EventLoop& loop, NodeRegistry& registry, DatabaseWorker& database_worker,
               bool shared, std::function<void(const std::string&)> on_node_changed);
  /// Stores the remaining changes, and lets the other replicas know that this replica has stopped.
  ~RegistrySync();

  /// Has the node's status stored soon. A change is `significant` if more than readings changed.
  void MarkChanged(const std::string& name, bool significant);

  /// When awaited, reads into the registry everything that was committed before the call.
  net::AwaitCallback<Result<>> CatchUp(DatabaseWorker& through);

 private:
  struct HeartbeatCount {
    std::int64_t count = 0;
    std::chrono::nanoseconds changed_at{};
  };

  net::Coroutine Flush();
  net::Coroutine ExchangeHeartbeats();
  NodeStatuses TakeChanged();
  void ForgetReplica(const std::string& replica);
  void LogIfChanged(const Result<>& outcome);

  NodeRegistry& registry_;
  DatabaseWorker& database_worker_;
  bool shared_;
  std::function<void(const std::string&)> on_node_changed_;
  std::set<std::string> changed_;
  bool flushing_ = false;
  bool urgent_ = false;
  std::map<std::string, HeartbeatCount> heartbeats_;
  std::chrono::nanoseconds last_heartbeat_at_{};
  std::string last_error_;
  net::Timer flush_timer_;
  net::Timer heartbeat_timer_;
};

}  // namespace gpuward::server
