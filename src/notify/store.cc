#include "notify/store.h"

#include <algorithm>

#include "base/log.h"
#include "base/text/strings.h"
#include "model/host_list.h"
#include "notify/incidents.h"
#include "wire/notify/records.h"

namespace gpuward::notify {
namespace {

using store::Blob;
using store::SqlRow;
using wire::EncodeNotifyRecord;

constexpr std::int64_t kMaxAnnouncements = 1000;

Result<std::vector<Incident>> IncidentsFor(const NotificationTarget& target,
                                           std::span<const Incident> incidents) {
  const HostList hosts = TRY(HostList::Parse(target.hosts.empty() ? "all" : target.hosts));
  std::vector<Incident> chosen;
  for (const Incident& incident : incidents) {
    const bool is_covered =
        target.hosts.empty() || incident.node.empty() || hosts.Covers(incident.node);
    if (is_covered && Subscribes(target, incident)) chosen.push_back(incident);
  }
  return chosen;
}

}  // namespace

template <typename Stored>
Result<std::vector<std::pair<std::string, Stored>>> NotificationStore::Select(
    std::string_view sql, std::initializer_list<store::SqlValue> values) {
  std::vector<std::pair<std::string, Stored>> rows;
  Result<> decoded;
  TRY(sql_.Run(sql, values, [&](const SqlRow& row) {
    Result<Stored> record = wire::DecodeNotifyRecord<Stored>(row.Bytes(1));
    if (record) {
      rows.emplace_back(row.Bytes(0), *std::move(record));
    } else {
      decoded = Failure(record.error());
    }
  }));
  TRY(decoded);
  return rows;
}

Result<std::vector<TargetQueue>> NotificationStore::Targets() {
  std::vector<TargetQueue> queues;
  for (auto& [name, target] :
       TRY(Select<NotificationTarget>("SELECT name, record FROM notify_targets ORDER BY name"))) {
    TargetQueue& queue = queues.emplace_back(TargetQueue{std::move(target)});
    TRY(sql_.Run("SELECT count(*), max(id) FROM notify_queue WHERE target = ?1", {name},
                 [&](const SqlRow& row) {
                   queue.target.pending = row.Integer(0);
                   queue.newest_id = row.Integer(1);
                 }));
  }
  return queues;
}

Result<std::pair<NotificationTarget, TargetAddress>> NotificationStore::FindTarget(
    const std::string& name) {
  const auto targets = TRY(Select<NotificationTarget>(
      "SELECT name, record FROM notify_targets WHERE name = ?1", {name}));
  const auto addresses = TRY(
      Select<TargetAddress>("SELECT name, address FROM notify_targets WHERE name = ?1", {name}));
  if (targets.empty() || addresses.empty()) {
    return Fail(ErrorCode::kUnknownTarget, "there is no notification target named " + Quoted(name),
                "`gpuward notify list` shows the targets");
  }
  return std::pair(targets.front().second, addresses.front().second);
}

Result<Sender> NotificationStore::CurrentSender() {
  Sender sender;
  TRY(sql_.Run("SELECT sender, term FROM notify_state", {},
               [&](const SqlRow& row) { sender = {std::string(row.Bytes(0)), row.Integer(1)}; }));
  return sender;
}

Result<NotifiedStates> NotificationStore::Notified() {
  auto rows = TRY(Select<NotifiedState>("SELECT node, record FROM notify_nodes"));
  return NotifiedStates(std::move_iterator(rows.begin()), std::move_iterator(rows.end()));
}

Result<std::vector<Incident>> NotificationStore::OpenFaults(const NotificationTarget& target) {
  std::vector<Incident> faults;
  for (auto& [node, state] : TRY(Notified())) {
    if (!state.muted) std::ranges::move(state.faults, std::back_inserter(faults));
  }
  return IncidentsFor(target, faults);
}

Result<std::vector<Incident>> NotificationStore::Pending(const std::string& target,
                                                         std::int64_t limit) {
  std::vector<Incident> incidents;
  for (auto& [name, incident] : TRY(Select<Incident>(
           "SELECT target, record FROM notify_queue WHERE target = ?1 ORDER BY id LIMIT ?2",
           {target, limit})))
    incidents.push_back(std::move(incident));
  return incidents;
}

Result<> NotificationStore::Lock() { return sql_.Run("UPDATE notify_state SET id = id"); }

Result<> NotificationStore::PutTarget(NotificationTarget target, const TargetAddress& address) {
  TRY(Lock());
  const auto earlier = FindTarget(target.name);
  if (!earlier && earlier.error().code != ErrorCode::kUnknownTarget)
    return Failure(earlier.error());
  if (earlier) {
    NotificationTarget kept = earlier->first;
    kept.format = target.format;
    kept.on = target.on;
    kept.hosts = target.hosts;
    target = std::move(kept);
  }
  TRY(
      sql_.Run("INSERT INTO notify_targets VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET "
               "address = excluded.address, record = excluded.record",
               {target.name, Blob{EncodeNotifyRecord(address)}, Blob{EncodeNotifyRecord(target)}}));
  if (earlier) return {};
  std::vector<Incident> faults = TRY(OpenFaults(target));
  TRY(AssignIds(faults));
  return Enqueue(target, faults);
}

Result<> NotificationStore::RemoveTarget(const std::string& name) {
  TRY(Lock());
  TRY(sql_.Run("DELETE FROM notify_targets WHERE name = ?1", {name}));
  TRY(sql_.Run("DELETE FROM notify_queue WHERE target = ?1", {name}));
  if (TRY(sql_.Integer("SELECT count(*) FROM notify_targets")) > 0) return {};
  // Nothing is derived while there is no target, so their states would go out of date.
  TRY(sql_.Run("DELETE FROM notify_nodes"));
  return sql_.Run("UPDATE notify_state SET sender = '', term = term + 1");
}

Result<> NotificationStore::ReplaceSender(std::int64_t term, const std::string& id) {
  return sql_.Run("UPDATE notify_state SET sender = ?1, term = term + 1 WHERE term = ?2",
                  {id, term});
}

Result<> NotificationStore::Record(std::int64_t term, const NotifiedStates& states,
                                   std::vector<Incident> incidents) {
  TRY(Lock());
  if (TRY(CurrentSender()).term != term) return {};
  for (const auto& [node, state] : states) {
    TRY(state == NotifiedState()
            ? sql_.Run("DELETE FROM notify_nodes WHERE node = ?1", {node})
            : sql_.Run("INSERT INTO notify_nodes VALUES (?1, ?2) ON CONFLICT (node) DO UPDATE SET "
                       "record = excluded.record",
                       {node, Blob{EncodeNotifyRecord(state)}}));
  }
  return EnqueueForAll(incidents);
}

Result<> NotificationStore::Announce(Incident incident) {
  TRY(Lock());
  const std::int64_t id = TRY(sql_.Integer(
      "INSERT INTO notify_announcements VALUES (?1, (SELECT coalesce(max(id), 0) + 1 FROM "
      "notify_announcements)) ON CONFLICT DO NOTHING RETURNING id",
      {incident.subject}));
  if (id == 0) return {};
  TRY(sql_.Run("DELETE FROM notify_announcements WHERE id <= ?1", {id - kMaxAnnouncements}));
  return EnqueueForAll(std::span(&incident, 1));
}

Result<> NotificationStore::RecordDelivery(const std::string& name, std::int64_t through_id,
                                           const Result<>& outcome, WallTime now) {
  TRY(Lock());
  auto found = FindTarget(name);
  if (!found)
    return found.error().code == ErrorCode::kUnknownTarget ? Result<>() : Failure(found.error());
  NotificationTarget& target = found->first;
  target.failures = outcome ? 0 : target.failures + 1;
  target.last_error = outcome ? "" : MessageWithHint(outcome.error());
  if (outcome) {
    target.delivered_at = now;
    TRY(sql_.Run("DELETE FROM notify_queue WHERE target = ?1 AND id <= ?2", {name, through_id}));
  }
  return sql_.Run("UPDATE notify_targets SET record = ?1 WHERE name = ?2",
                  {Blob{EncodeNotifyRecord(target)}, name});
}

// An ID is at least the time in milliseconds, so that IDs rise even after a backup is restored.
Result<> NotificationStore::AssignIds(std::span<Incident> incidents) {
  std::int64_t id = TRY(sql_.Integer("SELECT last_id FROM notify_state"));
  for (Incident& incident : incidents) {
    incident.id = id = std::max<std::int64_t>(
        id + 1, incident.time.time_since_epoch() / std::chrono::milliseconds(1));
  }
  return sql_.Run("UPDATE notify_state SET last_id = ?1", {id});
}

Result<> NotificationStore::Enqueue(const NotificationTarget& target,
                                    std::span<const Incident> incidents) {
  for (const Incident& incident : incidents) {
    TRY(sql_.Run("INSERT INTO notify_queue VALUES (?1, ?2, ?3)",
                 {target.name, incident.id, Blob{EncodeNotifyRecord(incident)}}));
  }
  const std::int64_t excess = target.pending + std::ssize(incidents) - kMaxPending;
  if (excess <= 0) return {};
  LogWarning("the notification target {} is too far behind, and loses its {} oldest incidents",
             target.name, excess);
  return sql_.Run(
      "DELETE FROM notify_queue WHERE target = ?1 AND id IN (SELECT id FROM notify_queue WHERE "
      "target = ?1 ORDER BY id LIMIT ?2)",
      {target.name, excess});
}

Result<> NotificationStore::EnqueueForAll(std::span<Incident> incidents) {
  TRY(AssignIds(incidents));
  for (const TargetQueue& queue : TRY(Targets())) {
    const std::vector<Incident> chosen = TRY(IncidentsFor(queue.target, incidents));
    TRY(Enqueue(queue.target, chosen));
  }
  return {};
}

}  // namespace gpuward::notify
