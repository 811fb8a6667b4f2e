// The fleet's breaker, which limits how many nodes are in repair at once, and stops all repair when
// many nodes fail together. This class applies breaker_rules.h twice a second, and tells this
// replica's nodes their permits. Use it on the event loop's thread only.
#pragma once

#include "server/nodes/connections.h"
#include "server/repair/breaker_rules.h"
#include "server/replicas/registry_sync.h"

namespace gpuward::server {

class RepairBreaker {
 public:
  /// Gets a key that identifies the stop on all replicas, what has happened, and what to do about
  /// it.
  using StopCallback = std::function<void(const std::string& key, const std::string& message,
                                          const std::string& action)>;

  /// The references must outlive the breaker. Every replica calls `on_stopped` when it learns of a
  /// stop, even of one from before its own start, so that a crash cannot keep a stop secret.
  RepairBreaker(net::EventLoop& loop, NodeRegistry& registry, RegistrySync& registry_sync,
                DatabaseWorker& database_worker, NodeConnections& connections, BreakerLimits limits,
                StopCallback on_stopped);

  /// When awaited, applies the rules at once, and returns the status that results.
  net::AwaitCallback<Result<BreakerStatus>> Update();

  /// Returns the status at the last update that has succeeded.
  const BreakerStatus& LastStatus() const { return last_status_; }

  /// When awaited, lets repairs go on, and adds `audit_record` to the audit log.
  net::AwaitCallback<Result<>> Reset(Receipt audit_record);

 private:
  net::Coroutine Poll();
  /// Notes when each repair of this replica's nodes was first seen.
  std::shared_ptr<const FleetSnapshot> TakeSnapshot();
  void Announce(const BreakerDecision& decision);
  void WithdrawPermits(const FleetSnapshot& fleet);

  NodeRegistry& registry_;
  RegistrySync& registry_sync_;
  DatabaseWorker& database_worker_;
  NodeConnections& connections_;
  BreakerLimits limits_;
  StopCallback on_stopped_;
  // The key is the node and the repair's ID, and the time is since the server's boot.
  std::map<std::pair<std::string, std::string>, std::chrono::nanoseconds> first_seen_;
  BreakerStatus last_status_;
  std::string last_stop_key_;
  std::string last_error_;
  net::Timer timer_;
};

}  // namespace gpuward::server
