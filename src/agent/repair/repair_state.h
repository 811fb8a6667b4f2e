// What the rules of a repair work on, and the few changes of a repair's state that they share.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "model/node.h"
#include "wire/records/repair_record.h"

namespace gpuward::agent {

using wire::RepairState;
/// A node's repairs. There is at most one for each GPU.
using RepairStates = std::vector<RepairState>;

/// Everything that the rules may know. They read the time from `node`, which must be ready.
struct RepairContext {
  const Node& node;
  const config::RepairPolicy& policy;
  std::string boot_id;
  /// The answer of the fleet's breaker. It is empty on a node that belongs to no fleet.
  std::optional<RepairPermit> permit = {};
  bool command_is_running = false;
  /// Whether the GPU lacks links that it has had, and that may still come up by themselves.
  std::function<bool(const Gpu&)> awaits_links;
  /// Returns a process that was on the GPU at its last answer, and that is still running.
  std::function<std::optional<std::uint32_t>(const Gpu&)> last_seen_process;
  std::function<std::string()> new_id;
};

RepairState* FindRepair(RepairStates& states, std::string_view uuid);
const RepairState* FindRepair(const RepairStates& states, std::string_view uuid);

void EnterStep(RepairState& state, RepairStep step, WallTime now, std::string message);

/// Ends a repair that has not returned its GPU. `outcome` is any ending step but `kRepaired`.
void EndUnrepaired(RepairState& state, RepairStep outcome, WallTime now, Error why);

/// Returns the finding by which this repair keeps its GPU out of service, if it does.
std::optional<HealthReason> FindingOf(const RepairState& state);

}  // namespace gpuward::agent
