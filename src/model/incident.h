// What a notification tells, as plain values. Stored records hold the numbers of these enums, so
// add new values only at the end of an enum.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time/clock.h"
#include "model/notification.h"

namespace gpuward {

enum class IncidentState : std::uint8_t {
  kRaised,
  kRecovered,
  /// The incident is no longer followed, although nothing has recovered. For example, its node has
  /// been drained or removed, or another incident has replaced it.
  kClosed,
};
constexpr auto EnumNamesOf(IncidentState) { return NameList("raised", "recovered", "closed"); }

/// A job, a pod or a user that held a GPU when an incident was raised.
struct AffectedJob {
  std::string kind = {};  ///< The name of an `OwnerKind`. It is empty for a user's own processes.
  std::string id = {};
  std::string pod_namespace = {};
  std::string user = {};
  std::string account = {};

  bool operator==(const AffectedJob&) const = default;
};

/// A fault, the end of a fault, or the outcome of a repair.
struct Incident {
  /// The end of a fault has the fault's kind, so this is never `kRecovery`.
  NotificationKind kind = NotificationKind::kGpuFailed;
  IncidentState state = IncidentState::kRaised;
  std::string node = {};     ///< It is empty for a matter of the whole fleet.
  std::string subject = {};  ///< Tells the incident from the node's other incidents.
  std::optional<int> gpu = {};
  std::string uuid = {};  ///< It is empty unless the incident is about one GPU.
  std::string code = {};
  std::string message = {};
  std::string action = {};
  std::vector<AffectedJob> jobs = {};
  WallTime since = {};  ///< When the incident was raised, or when the repair ended.
  WallTime time = {};   ///< When the incident was seen to enter `state`.
  bool simulated = false;
  std::int64_t id = 0;  ///< It is set when the incident is queued, and rises with each incident.

  bool operator==(const Incident&) const = default;
};

/// What has already been told about one node.
struct NotifiedState {
  std::vector<Incident> faults = {};      ///< The faults that have been raised, and have not ended.
  bool muted = false;                     ///< The faults have been closed, because of a drain.
  std::vector<std::string> repairs = {};  ///< The subjects of the outcomes that have been told.
  bool drained_by_administrator = false;  ///< This is what the scheduler has last said.

  bool operator==(const NotifiedState&) const = default;
};

}  // namespace gpuward
