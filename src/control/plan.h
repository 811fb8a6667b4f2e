// Turns a command into steps on a node's GPUs, and decides whether those steps may go ahead. These
// are pure functions, and none of them touches a GPU.
//
// The agent calls `TargetsOf` and `DraftPlan`, has a probe fill in each step's `setting`, and calls
// `ValidatePlan`. For each step that it then applies, it calls `FailIfClaimed` before and
// `RecordReadBack` after.
#pragma once

#include <span>
#include <vector>

#include "control/command.h"
#include "model/device_ref.h"
#include "model/node.h"
#include "usage/job.h"

namespace gpuward {

/// One instruction on one GPU.
struct PlanStep {
  /// A copy of the GPU, which is blank for an action on the whole node. For an action on a
  /// partition, the copy has only that partition's readings, processes and claims.
  Gpu gpu;
  Instruction instruction;
  SettingState setting = {};  ///< What the driver reported before the step was applied.
  ChangeRecord change = {};   ///< What the receipt will say about the step.
};
using CommandPlan = std::vector<PlanStep>;

/// Returns the devices among `gpus` that the command names. The list is empty for a command on the
/// whole node, and for a command with neither an action nor a selector.
Result<std::vector<DeviceRef>> TargetsOf(const Command& command, const std::vector<Gpu>& gpus);

/// Makes a step for each instruction on each target. The instructions must already be parsed.
Result<CommandPlan> DraftPlan(const std::vector<DeviceRef>& targets,
                              const std::vector<Instruction>& instructions);

/// Returns the step on the node itself of a `health clear` or `health accept` that names no GPU.
/// Returns nothing for any other command, or if the node has nothing to clear or to accept.
std::optional<PlanStep> HealthStepForNode(const Command& command, const Node& node);

/// Refuses the whole plan if any step may not go ahead. Otherwise it fills in what each step would
/// change. Each step's `setting` must have been read.
Result<CommandPlan> ValidatePlan(CommandPlan plan, const Command& command, const Node& node);

/// Refuses a detach that is not forced, since the `running` jobs would not be measured during it.
Result<> CheckDetach(const Command& command, std::span<const Job> running);

/// Marks a disruptive step as failed if a job or a pod has claimed its device since validation.
void FailIfClaimed(PlanStep& step, const Command& command, const Node& node);

/// Returns a step for each setting that the driver would forget if it were closed for this plan.
/// Those are the settings of GPUs that are outside the plan and have persistence mode off.
CommandPlan VolatileSettings(const CommandPlan& plan, const Node& node);

/// Returns a clause that says who is using the GPU, such as "slurm job 42 holds it", or empty text
/// if it is free. A claim by `job` does not count, and `processes` overrides the GPU's last
/// reading. The clause names no user and no program, since it may be sent to other hosts.
std::string DescribeUse(const Gpu& gpu, std::string_view job, std::optional<int> processes = {});

/// Whether the GPU shows neither its processes nor its memory use, as a GPU that needs a reset
/// often does. `DescribeUse` takes such a GPU to be in use.
bool HidesItsUse(const Gpu& gpu);

/// Sets the outcome of an applied step from the driver's error, if it returned one, and from the
/// value that the driver reports afterwards.
void RecordReadBack(PlanStep& step, const std::optional<Error>& failure, const SettingState& after);

}  // namespace gpuward
