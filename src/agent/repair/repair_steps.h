// Takes each repair from one step to the next. These functions do no I/O and read no clock. They
// only change the states, and the `RepairRunner` does what a stored state then asks for:
//
//   awaiting_permit -> draining -> awaiting_jobs -> resetting -> testing -> repaired
//                                      |   ^            |         |  ^
//                                      |   +------------+---------+  |  if a reset has not helped
//                                      +------------> rebooting -----+
#pragma once

#include "agent/repair/repair_state.h"
#include "control/command.h"
#include "model/diagnostic.h"

namespace gpuward::agent {

/// Lets each repair take at most one step, and drops the repairs that have ended long ago.
void AdvanceRepairs(RepairStates& states, const RepairContext& context);

/// Returns the command that a repair's `command_id` stands for, which is a reset, the creation of
/// MIG instances, or a test.
Command CommandOf(const RepairState& state, const RepairContext& context);

/// Call it with the receipt of each command that `CommandOf` has returned.
void OnRepairReceipt(RepairStates& states, const Receipt& receipt, const RepairContext& context);

/// Call it with the final report of each diagnostic run, once the node has the run's findings.
void OnTestEnded(RepairStates& states, const DiagReport& report, const RepairContext& context);

void OnRebootCommandFailed(RepairStates& states, const std::string& why, WallTime now);

/// Returns the GPUs whose holders keep this repair waiting past the configured deadline.
std::vector<std::string> OverdueGpus(const RepairState& state, const RepairContext& context);

}  // namespace gpuward::agent
