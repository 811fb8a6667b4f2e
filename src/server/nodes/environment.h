// Everything that `NodeConnections` needs from the outside: clocks, timers, the database, the
// certificate authority and the other replicas. Tests supply a fake. An environment is used, and
// calls back, on the event loop's thread only.
#pragma once

#include <memory>

#include "net/coroutine.h"
#include "net/tls/socket.h"
#include "server/nodes/registry.h"

namespace gpuward::server {

using QueryCallback = std::function<void(wire::NodeQueryResult)>;

/// Destroying or replacing the handle cancels its timer. The timer's own task may do so.
using TimerHandle = std::shared_ptr<void>;

/// No method calls back, or resumes its caller, before it has returned.
class ConnectionEnvironment {
 public:
  virtual ~ConnectionEnvironment() = default;

  /// Returns the time since boot, which never jumps.
  virtual std::chrono::nanoseconds Now() const = 0;
  virtual WallTime WallNow() const = 0;
  virtual TimerHandle After(std::chrono::nanoseconds delay, net::Task task) = 0;

  /// Has the node's status copied from the registry to the database. A change is `significant` if
  /// more than the node's readings changed.
  virtual void SaveStatus(const std::string& name, bool significant) = 0;
  /// Brings the registry up to date with the database.
  virtual net::AwaitCallback<Result<>> RefreshRegistry() = 0;
  /// Edits the node's stored spec in a transaction. `edit` runs on another thread, and returns
  /// whether it changed anything.
  virtual net::AwaitCallback<Result<>> EditSpec(std::string name,
                                                std::function<bool(NodeSpec&)> edit) = 0;

  // These two call the methods of `FleetStore` that have the same names.
  virtual net::AwaitCallback<Result<std::vector<Receipt>>> StoreNodeReceipts(
      std::string name, std::vector<Receipt> receipts) = 0;
  virtual net::AwaitCallback<Result<std::vector<Receipt>>> OpenReceipts() = 0;

  /// Is like `RecordService::Store`.
  virtual void StoreRecords(std::string name, wire::RecordBatch batch,
                            std::function<void(std::optional<std::int64_t>)> done) = 0;

  virtual net::AwaitCallback<Result<std::string>> IssueCertificate(net::PeerIdentity node,
                                                                   std::chrono::seconds life) = 0;

  /// Sends a query to a node that is connected to another replica.
  virtual void AskOtherReplica(const NodeEntry& entry, const wire::NodeQuery& query,
                               QueryCallback done) = 0;
};

}  // namespace gpuward::server
