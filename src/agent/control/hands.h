// Commands' dealings with the drivers, through probes that are started for one and end with it.
// For use by one thread at a time.
#pragma once

#include <map>

#include "agent/sampling/machine.h"
#include "base/file.h"
#include "model/plan.h"
#include "snapshot/fleet_messages.h"

namespace gpuward::agent {

class Hands {
 public:
  explicit Hands(Machine machine) : machine_(std::move(machine)) {}

  // These three block, though never past the deadline, which is since boot. Nothing is begun after
  // it.

  /// Reads each move's knob.
  Plan Survey(Plan plan, std::chrono::nanoseconds deadline);
  /// Makes a move, and reads it back.
  Move Apply(Move move, std::chrono::nanoseconds deadline);
  /// Sets each knob back that no longer is as `surveyed` has it, and gives the moves that took.
  Plan Restore(const Plan& surveyed, std::chrono::nanoseconds deadline);

  /// Tells the probes to end.
  void LetGo();
  /// Whether all have ended that were told to. One that is stuck in a driver still holds it.
  bool HasLetGo();

 private:
  Checked<snapshot::StepResult> Take(const Move& move, bool apply,
                                     std::chrono::nanoseconds deadline);
  void Dismiss(Fd& channel);

  Machine machine_;
  std::map<Vendor, Fd> channels_;
  std::vector<Fd> dismissed_;
};

}  // namespace gpuward::agent
