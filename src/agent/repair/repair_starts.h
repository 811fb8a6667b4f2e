// Decides which repairs begin, by an operator's command or by themselves, and cancels repairs.
// These functions do no I/O and read no clock.
#pragma once

#include "agent/repair/repair_state.h"
#include "control/plan.h"

namespace gpuward::agent {

/// Fills in the changes of a `repair` or `repair_cancel` command, or refuses the whole command.
Result<> PlanRepairCommand(CommandPlan& plan, const Command& command, const RepairStates& states,
                           const config::RepairPolicy& policy);

/// Starts or cancels the repairs of a plan that `PlanRepairCommand` has accepted, and sets the
/// outcomes of its changes.
void ApplyRepairCommand(CommandPlan& plan, const Command& command, RepairStates& states,
                        const RepairContext& context);

/// Starts a repair of each GPU whose faults have a known remedy, if automatic repair is on. In a
/// dry run, the new repair has ended at once.
void StartAutomaticRepairs(RepairStates& states, const RepairContext& context);

}  // namespace gpuward::agent
