#include "server/notifications/presence_tracker.h"

#include <algorithm>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using enum notify::Presence;

constexpr auto kRestartTime = 20s;
constexpr auto kMinSilence = 25s;
constexpr auto kRebootTime = 30min;

bool IsRebooting(const NodeSummary& summary) {
  return std::ranges::count(summary.repairs, RepairStep::kRebooting, &Repair::step) > 0;
}

}  // namespace

PresenceTracker::Verdict PresenceTracker::Update(const NodeEntry& entry,
                                                 const ReplicaLiveness& liveness, Time now,
                                                 WallTime wall_now) {
  if (entry.spec.removed || entry.spec.revoked_at) return {kGone};
  if (std::exchange(reported_at_, entry.status.reported_at) != entry.status.reported_at) {
    Restart();
    was_silent_ = false;
  }
  if (!heard_at_) heard_at_ = now;
  Verdict verdict = Judge(entry, liveness, now, wall_now);
  if (verdict.presence != kDown || !IsRebooting(entry.status.summary)) return verdict;
  if (now - *heard_at_ < kRebootTime) return {kUnknown};
  return {kDown, "the node has not come back from the reboot of a repair"};
}

PresenceTracker::Verdict PresenceTracker::Judge(const NodeEntry& entry,
                                                const ReplicaLiveness& liveness, Time now,
                                                WallTime wall_now) {
  const NodeStatus& status = entry.status;
  if (status.replica.empty()) return {kUnknown};
  const Time heard_at = heard_at_.value_or(now);
  if (!status.connected) {
    // A connection that was closed for its silence ended when that silence began.
    if (!absent_since_) absent_since_ = now - heard_at > 2 * report_interval_ ? heard_at : now;
    if (now - *absent_since_ < kRestartTime) return {kUnknown};
    return {kDown, "the node is not connected to its server: " + status.down_reason};
  }
  if (!liveness.alive.contains(status.replica)) {
    const NodeView view = BuildNodeView(entry, liveness, wall_now, false);
    return view.state == NodeState::kDown ? Verdict{kDown, view.reason} : Verdict{kUnknown};
  }
  const Time max_silence = std::max<Time>(kMinSilence, 2 * report_interval_ + 5s);
  // Only a new report shows that a silent node is back.
  if (now - heard_at < max_silence) return {was_silent_ ? kUnknown : kUp};
  was_silent_ = true;
  return {kDown, fmt::format("the node has sent no report for {} s", max_silence / 1s)};
}

}  // namespace gpuward::server
