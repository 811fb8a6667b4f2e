// Says what a repair is waiting for. Each `WaitFor` function returns a clause for the repair's
// message, or empty text if the repair may go on. The clauses name no user. These are pure
// functions.
#pragma once

#include <span>

#include "agent/repair/repair_state.h"

namespace gpuward::agent {

bool IsPastDeadline(const Repair& repair, const RepairContext& context);
/// Somebody may be working on such a node, so no automatic repair reboots it.
bool IsDrainedByAPerson(const DrainStatus& drain);

std::string WaitForPermit(const Repair& repair, const RepairContext& context);
std::string WaitForDrain(const DrainStatus& drain);

/// Waits for the breaker's permit, for the scheduler's drain, and for a detached driver.
std::string WaitForPermitAndDrain(const Repair& repair, const Gpu& gpu,
                                  const RepairContext& context);
/// Also waits for the jobs, and for the node's other repairs.
std::string WaitForRemedy(const RepairState& state, const Gpu& gpu, const RepairStates& all,
                          const RepairContext& context);

/// The GPU has restarted after its remedy once it gives readings, and has its links and its fabric.
/// `gpu` is null if the node does not list it.
std::string WaitForGpuToRestart(const Gpu* gpu, const RepairContext& context);
std::string WaitForTest(const Gpu& gpu, const RepairStates& all, const RepairContext& context);

/// Returns the GPUs that must be free before the repair's remedy is applied.
std::vector<const Gpu*> GpusNeededBy(const Repair& repair, const Gpu& gpu, const Node& node);

/// Says who uses the first of these GPUs that is not free. If `HidesItsUse` is true of a GPU, only
/// its claims count here.
std::string DescribeUseOf(std::span<const Gpu* const> gpus);

}  // namespace gpuward::agent
