// What a command comes to on a node's GPUs, and whether it may go ahead. Nothing here touches one.
#pragma once

#include <span>
#include <vector>

#include "control/command.h"
#include "model/node.h"
#include "usage/job.h"

namespace gpuward {

struct CommandTarget {
  Gpu gpu;
  std::string partition =
      {};  ///< A UUID. The GPU then has that one's readings, processes and claims.
};

/// One order on one GPU.
struct PlanStep {
  Gpu gpu;  ///< Blank if the order is for the whole node.
  Instruction instruction;
  SettingState setting = {};
  Change change = {};
};
using CommandPlan = std::vector<PlanStep>;

/// The GPUs that the command names. None for one that is about the whole node, or gives no action
/// and names nothing.
Result<std::vector<CommandTarget>> TargetsOf(const Command& command, const std::vector<Gpu>& gpus);

/// `instructions` have been checked. Its knobs are yet to be read.
Result<CommandPlan> DraftPlan(const std::vector<CommandTarget>& targets,
                              const std::vector<Instruction>& instructions);

/// Once the knobs are read: checks the whole, and says of each move what it would change.
Result<CommandPlan> ValidatePlan(CommandPlan plan, const Command& command, const Node& node);

/// Refuses a detach that is not forced, since the `running` jobs would not be measured during it.
Result<> CheckDetach(const Command& command, std::span<const Job> running);

/// Fails a move whose GPU a job has taken since it was vetted.
void Recheck(PlanStep& step, const Command& command, const Node& node);

/// Moves whose knobs are to be read: the settings of the NVIDIA GPUs that the plan does not name,
/// and which their driver forgets once nothing holds it, as it does without persistence mode.
CommandPlan VolatileSettings(const CommandPlan& plan, const Node& node);

/// Who is on the GPU, other than this job. Empty if nobody is. It names no user and no program,
/// since it can go to other hosts. `processes` overrules the GPU's last reading.
std::string Occupant(const Gpu& gpu, std::string_view job, std::optional<int> processes = {});

/// Judges a move by what the driver said to it, and by what it shows afterwards.
void ReadBack(PlanStep& step, const std::optional<Error>& failure, const SettingState& after);

}  // namespace gpuward
