#include "server/repair/breaker_rules.h"

#include <algorithm>
#include <tuple>

#include "model/event.h"

namespace gpuward::server {
namespace {

constexpr std::string_view kStoppedRefusal =
    "the fleet's breaker has stopped all repair, because many nodes failed together; see `gpuward "
    "repair breaker`";
constexpr std::string_view kFullRefusal =
    "as many nodes are in repair as the fleet's breaker allows; see `gpuward repair breaker`";
constexpr std::string_view kDelayRefusal =
    "the fleet's breaker is waiting to see whether other nodes fail too";

bool IsMember(const NodeEntry& node) { return !node.spec.removed && !node.spec.key.empty(); }

bool IsConnected(const NodeEntry& node, const FleetSnapshot& fleet) {
  return IsMember(node) && node.status.connected &&
         fleet.alive_replicas.contains(node.status.replica);
}

bool IsOwn(const NodeEntry& node, const FleetSnapshot& fleet) {
  return IsConnected(node, fleet) && node.status.replica == fleet.replica;
}

bool HasRepairUnderWay(const NodeEntry& node) {
  return std::ranges::any_of(node.status.summary.repairs, &Repair::IsUnderWay);
}

/// A repair takes GPUs away and reboots the node, so the count stays at `known` during a repair.
std::int64_t CountFaults(const NodeEntry& node, std::int64_t known) {
  if (HasRepairUnderWay(node)) return known;
  const NodeSummary& summary = node.status.summary;
  const HealthReason* own = WorstFinding(summary.findings);
  const std::int64_t gpus = std::ranges::count_if(summary.gpus, [](const GpuSummary& gpu) {
    return gpu.health >= Health::kFailed && gpu.code != kInRepairCode && gpu.code != kDetachedCode;
  });
  return own && own->severity >= Health::kFailed ? gpus + 1 : gpus;
}

NodeFaults StoredFaults(const BreakerState& state, const std::string& node) {
  const auto found = state.faults.find(node);
  return found == state.faults.end() ? NodeFaults() : found->second;
}

/// Brings the faults of this replica's nodes up to date, and returns the fleet's recent failures.
std::vector<std::string> UpdateFaults(const FleetSnapshot& fleet, BreakerState& state) {
  std::vector<std::string> recently_failed;
  for (const auto& node : fleet.nodes) {
    NodeFaults faults = IsMember(*node) ? StoredFaults(state, node->name) : NodeFaults();
    if (IsConnected(*node, fleet)) {
      const std::int64_t count = CountFaults(*node, faults.count);
      faults = {count, count > faults.count ? fleet.now : faults.risen_at};
    }
    const bool is_recent = std::chrono::abs(fleet.now - faults.risen_at) < kFailureWindow;
    if (is_recent) recently_failed.push_back(node->name);
    if (IsMember(*node) && !IsOwn(*node, fleet)) continue;
    if (faults.count > 0 || is_recent) {
      state.faults[node->name] = faults;
    } else {
      state.faults.erase(node->name);
    }
  }
  return recently_failed;
}

/// A node that has a repair or a permit.
struct Applicant {
  /// A repair that has lost its permit on the way has its node drained already, so it goes first.
  auto Rank() const { return std::tuple(!HasRepairUnderWay(*node), waits_since, node->name); }

  const NodeEntry* node = nullptr;
  std::vector<std::string> wanted = {};
  std::vector<std::string> permitted = {};
  WallTime waits_since = WallTime::max();
  bool is_in_repair = false;
  bool has_turn = false;  // Permits for it keep the fleet within its limit.
};

Applicant ApplicantOf(const NodeEntry& node, const FleetSnapshot& fleet) {
  Applicant applicant{&node};
  // A node that never comes back keeps its place, until an operator has dealt with it.
  if (!IsMember(node) || (node.spec.drain_reason && !IsConnected(node, fleet))) return applicant;
  applicant.wanted = RepairsThatNeedPermit(node.status.summary);
  applicant.permitted = node.spec.permitted_repairs;
  if (IsOwn(node, fleet)) {
    std::erase_if(applicant.permitted, [&](const std::string& id) {
      return !std::ranges::binary_search(applicant.wanted, id);
    });
  }
  applicant.is_in_repair = !applicant.permitted.empty();
  for (const Repair& repair : node.status.summary.repairs) {
    if (repair.HasEnded()) continue;
    applicant.waits_since = std::min(applicant.waits_since, repair.started_at);
    if (repair.skips_breaker || repair.step >= RepairStep::kResetting)
      applicant.is_in_repair = true;
  }
  applicant.has_turn = applicant.is_in_repair;
  return applicant;
}

/// Gives the free places to the connected nodes that have waited longest.
void GiveTurns(std::vector<Applicant>& applicants, const FleetSnapshot& fleet, int limit) {
  std::vector<Applicant*> queue;
  std::ptrdiff_t free = limit;
  for (Applicant& applicant : applicants) {
    if (applicant.is_in_repair) {
      --free;
    } else if (!applicant.wanted.empty() && IsConnected(*applicant.node, fleet)) {
      queue.push_back(&applicant);
    }
  }
  std::ranges::sort(queue, {}, &Applicant::Rank);
  for (Applicant* next : queue) next->has_turn = free-- > 0;
}

/// Permits what may be permitted on one of this replica's nodes, and returns the node's answer.
RepairPermit Answer(Applicant& applicant, const FleetSnapshot& fleet, bool is_stopped) {
  // The stored permits stay, so that after a reset the same nodes go on.
  if (is_stopped) return {.refusal = std::string(kStoppedRefusal)};
  if (!applicant.has_turn) return {.refusal = std::string(kFullRefusal)};
  std::string_view refusal;
  for (const std::string& id : applicant.wanted) {
    if (std::ranges::count(applicant.permitted, id) > 0) continue;
    if (fleet.settled.contains({applicant.node->name, id})) {
      applicant.permitted.push_back(id);
      applicant.is_in_repair = true;
    } else {
      refusal = kDelayRefusal;
    }
  }
  return {applicant.permitted, std::string(refusal)};
}

}  // namespace

std::vector<std::string> RepairsThatNeedPermit(const NodeSummary& summary) {
  std::set<std::string> ids;
  for (const Repair& repair : summary.repairs) {
    if (!repair.HasEnded() && !repair.skips_breaker) ids.insert(repair.id);
  }
  return {ids.begin(), ids.end()};
}

BreakerDecision DecideRepairs(const FleetSnapshot& fleet, BreakerState state,
                              const BreakerLimits& limits) {
  int members = 0;
  bool is_wanted = false;
  std::vector<Applicant> applicants;
  for (const auto& node : fleet.nodes) {
    members += static_cast<int>(IsMember(*node));
    if (node->status.summary.repairs.empty() && node->spec.permitted_repairs.empty()) continue;
    const Applicant& applicant = applicants.emplace_back(ApplicantOf(*node, fleet));
    is_wanted = is_wanted || (!applicant.wanted.empty() && IsConnected(*node, fleet));
  }
  BreakerDecision decision;
  BreakerStatus& status = decision.status;
  status = {.max_in_repair = limits.max_in_repair.Of(members),
            .stop_at_failures = limits.stop_at_failures.Of(members),
            .failure_window = kFailureWindow,
            .recently_failed = UpdateFaults(fleet, state)};
  // A fleet that repairs nothing has nothing to stop, and is not asked to reset the breaker.
  if (!state.stopped_at && is_wanted &&
      std::ssize(status.recently_failed) >= status.stop_at_failures) {
    state.stopped_at = fleet.now;
    state.stopped_by = status.recently_failed;
  }

  GiveTurns(applicants, fleet, status.max_in_repair);
  for (Applicant& applicant : applicants) {
    const NodeEntry& node = *applicant.node;
    if (IsOwn(node, fleet) && !applicant.wanted.empty())
      decision.answers[node.name] = Answer(applicant, fleet, state.stopped_at.has_value());
    if (applicant.permitted != node.spec.permitted_repairs)
      decision.changed_permits[node.name] = applicant.permitted;
    if (applicant.is_in_repair) {
      status.in_repair.push_back(node.name);
    } else if (!applicant.wanted.empty()) {
      status.waiting.push_back(node.name);
    }
  }
  status.stopped_at = state.stopped_at;
  status.stopped_by = state.stopped_by;
  decision.state = std::move(state);
  return decision;
}

BreakerState StateAfterReset(const FleetSnapshot& fleet, const BreakerState& before) {
  BreakerState after;
  for (const auto& node : fleet.nodes) {
    const std::int64_t count = CountFaults(*node, StoredFaults(before, node->name).count);
    if (IsMember(*node) && count > 0) after.faults[node->name] = {count};
  }
  return after;
}

}  // namespace gpuward::server
