// Stores the targets, what has been told about each node, and the incidents that wait for delivery.
// The tables are the same in a server's database and in an agent's. Use a store on the thread that
// owns its connection.
#pragma once

#include <map>

#include "model/incident.h"
#include "model/notification_target.h"
#include "store/connection.h"

namespace gpuward::notify {

/// The migration that creates the tables. It is a part of two released schemas, so never change it.
/// The blobs hold the structs of wire/notify/records.h. `term` rises whenever `sender` changes.
inline constexpr std::string_view kCreateTables = R"(
  CREATE TABLE notify_state (
    id INTEGER PRIMARY KEY, sender TEXT NOT NULL, term BIGINT NOT NULL, last_id BIGINT NOT NULL);
  INSERT INTO notify_state VALUES (1, '', 1, 1);
  CREATE TABLE notify_targets (
    name TEXT PRIMARY KEY, address BYTEA NOT NULL, record BYTEA NOT NULL);
  CREATE TABLE notify_nodes (node TEXT PRIMARY KEY, record BYTEA NOT NULL);
  CREATE TABLE notify_announcements (subject TEXT PRIMARY KEY, id BIGINT NOT NULL);
  CREATE TABLE notify_queue (
    target TEXT NOT NULL, id BIGINT NOT NULL, record BYTEA NOT NULL, PRIMARY KEY (target, id))
)";

using NotifiedStates = std::map<std::string, NotifiedState>;

/// The one process that may derive incidents and deliver them.
struct Sender {
  std::string id;
  std::int64_t term = 0;
};

struct TargetQueue {
  NotificationTarget target;
  std::int64_t newest_id = 0;  ///< The ID of the newest incident that waits, or 0.
};

class NotificationStore {
 public:
  /// A target's queue keeps this many incidents, and drops the oldest beyond that.
  static constexpr std::int64_t kMaxPending = 50'000;

  explicit NotificationStore(store::SqlConnection& sql) : sql_(sql) {}

  store::SqlConnection& Sql() { return sql_; }

  Result<std::vector<TargetQueue>> Targets();
  /// Fails with `kUnknownTarget` if there is no such target.
  Result<std::pair<NotificationTarget, TargetAddress>> FindTarget(const std::string& name);
  Result<Sender> CurrentSender();
  Result<NotifiedStates> Notified();
  /// Returns the faults that have not ended, of the kinds and the nodes that the target is told of.
  Result<std::vector<Incident>> OpenFaults(const NotificationTarget& target);
  /// Returns the oldest incidents in the target's queue.
  Result<std::vector<Incident>> Pending(const std::string& target, std::int64_t limit);

  // Call the methods below in a transaction.

  /// Adds the target, and queues the open faults for it. A target of the same name gets the new
  /// settings, and keeps its queue.
  Result<> PutTarget(NotificationTarget target, const TargetAddress& address);
  Result<> RemoveTarget(const std::string& name);
  /// Makes other transactions that change these tables wait until this one has ended.
  Result<> Lock();
  /// Makes `id` the sender, unless the sender's term is no longer `term`.
  Result<> ReplaceSender(std::int64_t term, const std::string& id);
  /// Stores the nodes' new states, and queues the incidents that have led to them. It does nothing
  /// if the sender's term is no longer `term`.
  Result<> Record(std::int64_t term, const NotifiedStates& states, std::vector<Incident> incidents);
  /// Queues an incident, unless one with the same subject has been announced before.
  Result<> Announce(Incident incident);
  /// A delivery that has succeeded removes the incidents up to `through_id` from the queue.
  Result<> RecordDelivery(const std::string& name, std::int64_t through_id, const Result<>& outcome,
                          WallTime now);

 private:
  /// Runs a query whose columns are a name and a record.
  template <typename Stored>
  Result<std::vector<std::pair<std::string, Stored>>> Select(
      std::string_view sql, std::initializer_list<store::SqlValue> values = {});
  Result<> AssignIds(std::span<Incident> incidents);
  Result<> Enqueue(const NotificationTarget& target, std::span<const Incident> incidents);
  Result<> EnqueueForAll(std::span<Incident> incidents);

  store::SqlConnection& sql_;
};

}  // namespace gpuward::notify
