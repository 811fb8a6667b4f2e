// What a command comes to on a node's GPUs, and whether it may go ahead. Nothing here touches one.
#pragma once

#include <span>
#include <vector>

#include "model/control.h"
#include "model/job.h"
#include "model/node.h"

namespace gpuward {

struct Target {
  Gpu gpu;
  std::string partition =
      {};  ///< A UUID. The GPU then has that one's readings, processes and claims.
};

/// One order on one GPU.
struct Move {
  Gpu gpu;  ///< Blank if the order is for the whole node.
  Order order;
  Knob knob = {};
  Change change = {};
};
using Plan = std::vector<Move>;

/// The GPUs that the command names. None for one that is about the whole node, or gives no action
/// and names nothing.
Checked<std::vector<Target>> TargetsOf(const Command& command, const std::vector<Gpu>& gpus);

/// `orders` have been checked. Its knobs are yet to be read.
Checked<Plan> Draft(const std::vector<Target>& targets, const std::vector<Order>& orders);

/// Once the knobs are read: checks the whole, and says of each move what it would change.
Checked<Plan> Vet(Plan plan, const Command& command, const Node& node);

/// Refuses a detach that is not forced, since the `running` jobs would not be measured during it.
Checked<> CheckDetach(const Command& command, std::span<const Job> running);

/// Fails a move whose GPU a job has taken since it was vetted.
void Recheck(Move& move, const Command& command, const Node& node);

/// Moves whose knobs are to be read: the settings of the NVIDIA GPUs that the plan does not name,
/// and which their driver forgets once nothing holds it, as it does without persistence mode.
Plan VolatileSettings(const Plan& plan, const Node& node);

/// Who is on the GPU, other than this job. Empty if nobody is. It names no user and no program,
/// since it can go to other hosts. `processes` overrules the GPU's last reading.
std::string Occupant(const Gpu& gpu, std::string_view job, std::optional<int> processes = {});

/// Judges a move by what the driver said to it, and by what it shows afterwards.
void ReadBack(Move& move, const Objection& failure, const Knob& after);

}  // namespace gpuward
