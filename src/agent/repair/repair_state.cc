#include "agent/repair/repair_state.h"

#include <algorithm>

namespace gpuward::agent {
namespace {

auto* FindIn(auto& states, std::string_view uuid) {
  const auto found = std::ranges::find_if(
      states, [&](const RepairState& state) { return state.repair.uuid == uuid; });
  return found == states.end() ? nullptr : &*found;
}

}  // namespace

RepairState* FindRepair(RepairStates& states, std::string_view uuid) {
  return FindIn(states, uuid);
}

const RepairState* FindRepair(const RepairStates& states, std::string_view uuid) {
  return FindIn(states, uuid);
}

void EnterStep(RepairState& state, RepairStep step, WallTime now, std::string message) {
  state.repair.step = step;
  state.repair.step_since = now;
  state.repair.message = std::move(message);
  state.repair.action.clear();
  state.command_id.clear();
}

void EndUnrepaired(RepairState& state, RepairStep outcome, WallTime now, Error why) {
  EnterStep(state, outcome, now, std::move(why.message));
  state.repair.action = std::move(why.hint);
  state.fault_remains = true;
}

std::optional<HealthReason> FindingOf(const RepairState& state) {
  if (state.repair.IsUnderWay()) {
    return HealthReason{.code = std::string(kInRepairCode),
                        .message = "the GPU is withdrawn for a repair",
                        .action = "wait; `gpuward repair list` shows the repair's step",
                        .severity = Health::kFailed};
  }
  if (!state.needs_test) return std::nullopt;
  return HealthReason{.code = std::string(kNotRepairedCode),
                      .message = "the GPU has not passed a test since it was taken into repair",
                      .action =
                          "`gpuward repair list` shows why; repair the GPU again, or return it "
                          "untested with `gpuward health clear`",
                      .severity = Health::kFailed};
}

}  // namespace gpuward::agent
