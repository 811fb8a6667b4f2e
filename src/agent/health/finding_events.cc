#include "agent/health/finding_events.h"

#include <algorithm>
#include <utility>

#include "agent/health/peers/odd_settings.h"
#include "model/repair.h"

namespace gpuward::agent {
namespace {

FaultCause CauseOf(const HealthReason& reason) {
  // The only notice about a port is that somebody has switched it off.
  if (reason.severity == Health::kOk && reason.code.starts_with("port_"))
    return FaultCause::kUnknown;
  if (reason.code.starts_with(kDiffersPrefix) || IsRepairFinding(reason.code))
    return FaultCause::kUnknown;
  if (reason.severity == Health::kOk || reason.code == kLeftoverCode)
    return FaultCause::kApplication;
  for (const std::string_view other : {"threshold_", "driver_", "not_permitted", "slow_driver",
                                       "probe_crash", "no_answer", "detached"}) {
    if (reason.code.starts_with(other)) return FaultCause::kUnknown;
  }
  return FaultCause::kHardware;
}

/// Whether the error behind the finding is reported by an event of its own.
bool HasOwnEvent(const HealthReason& finding) {
  return finding.code.starts_with("xid_") || finding.code.starts_with("sxid_");
}

}  // namespace

Event EventAbout(EventKind kind, HealthReason finding, WallTime time) {
  finding.since = time;
  const FaultCause cause = CauseOf(finding);
  if (kind == EventKind::kCleared) finding.action.clear();
  return {.kind = kind, .reason = std::move(finding), .cause = cause};
}

std::vector<Event> ChangeEvents(std::initializer_list<std::vector<HealthReason>*> current,
                                std::vector<HealthReason>& raised, WallTime now,
                                const std::string& how_cleared) {
  std::vector<Event> events;
  std::vector<HealthReason> before = std::exchange(raised, {});
  for (std::vector<HealthReason>* list : current) {
    for (HealthReason& finding : *list) {
      if (finding.code == "agent_resuming") continue;  // Nothing has happened to the GPU.
      const auto known = std::ranges::find(before, finding.code, &HealthReason::code);
      const bool is_new = known == before.end() || known->severity != finding.severity;
      if (finding.since == WallTime()) finding.since = now;
      if (known != before.end()) {
        finding.since = known->since;
        before.erase(known);
      }
      if (is_new && !HasOwnEvent(finding))
        events.push_back(EventAbout(EventKind::kRaised, finding, now));
      raised.push_back(finding);
    }
  }
  for (const HealthReason& finding : before) {
    if (finding.severity == Health::kOk) continue;
    events.emplace_back(EventAbout(EventKind::kCleared, finding, now)).detail = how_cleared;
  }
  return events;
}

}  // namespace gpuward::agent
