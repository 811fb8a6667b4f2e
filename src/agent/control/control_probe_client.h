// Commands' dealings with the drivers, through probes that are started for one and end with it.
// For use by one thread at a time.
#pragma once

#include <map>

#include "agent/sampling/machine.h"
#include "base/system/file.h"
#include "control/plan.h"
#include "wire/fleet/messages.h"

namespace gpuward::agent {

class ControlProbeClient {
 public:
  explicit ControlProbeClient(Machine machine) : machine_(std::move(machine)) {}

  // These three block, though never past the deadline, which is since boot. Nothing is begun after
  // it.

  /// Reads each move's knob.
  CommandPlan Survey(CommandPlan plan, std::chrono::nanoseconds deadline);
  /// Makes a move, and reads it back.
  PlanStep Apply(PlanStep step, std::chrono::nanoseconds deadline);
  /// Sets each knob back that no longer is as `surveyed` has it, and gives the moves that took.
  CommandPlan Restore(const CommandPlan& surveyed, std::chrono::nanoseconds deadline);

  /// Tells the probes to end.
  void LetGo();
  /// Whether all have ended that were told to. One that is stuck in a driver still holds it.
  bool HasLetGo();

 private:
  Result<wire::ControlReply> Take(const PlanStep& step, bool apply,
                                  std::chrono::nanoseconds deadline);
  void Dismiss(Fd& channel);

  Machine machine_;
  std::map<Vendor, Fd> channels_;
  std::vector<Fd> dismissed_;
};

}  // namespace gpuward::agent
