#include "server/notifications/fleet_notifications.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text/strings.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kObservePeriod = 250ms;
constexpr auto kMaxPause = 5s;
constexpr std::int64_t kMaxIncidentsInMessage = 10'000;

/// The replicas delete the heartbeat of a replica that has stopped.
Result<bool> HasHeartbeat(store::SqlConnection& sql, const std::string& replica) {
  return TRY(sql.Integer("SELECT 1 FROM replicas WHERE id = ?1", {replica})) == 1;
}

}  // namespace

FleetNotifications::FleetNotifications(net::EventLoop& loop, NodeRegistry& registry,
                                       DatabaseWorker& database_worker, Settings settings)
    : registry_(registry),
      settings_(std::move(settings)),
      notifier_(loop,
                {.in_store =
                     [&database_worker](notify::Notifier::StoreWork work) {
                       return database_worker.Run([work = std::move(work)](FleetStore& fleet) {
                         notify::NotificationStore store(fleet.Sql());
                         return work(store);
                       });
                     },
                 .id = registry.ReplicaId(),
                 .is_running = settings_.is_shared ? HasHeartbeat : nullptr,
                 .max_incidents_in_message = kMaxIncidentsInMessage,
                 .sysroot = settings_.sysroot,
                 .on_warnings_changed = [this] { WriteWarnings(); }}),
      timer_(loop, [this] { ObserveNodes(); }) {
  unlink(settings_.warnings_file.c_str());
  timer_.After(0s);
}

void FleetNotifications::ObserveNodes() {
  timer_.After(kObservePeriod);
  const auto now = SinceBoot();
  const WallTime wall_now = std::chrono::system_clock::now();
  // It is not the nodes' fault if this server was paused, or could not read the database through
  // which other replicas pass their reports on.
  const bool was_away = now - std::exchange(observed_at_, now) > kMaxPause ||
                        (settings_.is_shared && !notifier_.CanStore());
  for (const auto& [name, entry] : registry_.All()) {
    ObservedNode& node =
        nodes_.try_emplace(name, ObservedNode{PresenceTracker(settings_.report_interval)})
            .first->second;
    if (was_away) node.tracker.Restart();
    auto [presence, down_reason] = node.tracker.Update(*entry, registry_.Replicas(), now, wall_now);
    if (entry == node.entry && presence == node.presence) continue;
    node.entry = entry;
    node.presence = presence;
    notifier_.Observe(name, {name,
                             {entry, &entry->status.summary},
                             presence,
                             std::move(down_reason),
                             entry->spec.drain_reason.has_value(),
                             entry->spec.declared ? entry->spec.declared->gpus : 0});
  }
}

void FleetNotifications::WriteWarnings() {
  file_writer_.Post([path = settings_.warnings_file, text = Join(notifier_.Warnings(), "\n")] {
    if (text.empty()) {
      unlink(path.c_str());
    } else if (const Result<> written = ReplaceFile(path, text + '\n', 0644); !written) {
      LogWarning("`gpuward doctor` will not show that {}: {}", text, written.error().message);
    }
  });
}

}  // namespace gpuward::server
