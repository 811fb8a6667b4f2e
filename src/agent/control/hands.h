// One command's dealings with the drivers, through probes that are started for it and end with it.
// Every call blocks, though never past the deadline.
#pragma once

#include <map>

#include "agent/sampling/machine.h"
#include "base/file.h"
#include "model/plan.h"
#include "snapshot/fleet_messages.h"

namespace gpuward::agent {

class Hands {
 public:
  /// `deadline` is since boot. Nothing is begun after it.
  Hands(Machine machine, std::chrono::nanoseconds deadline)
      : machine_(std::move(machine)), deadline_(deadline) {}

  /// Reads each move's knob.
  Plan Survey(Plan plan);

  /// Makes the moves that are planned, reads each back, and lets go of the drivers.
  Plan Apply(Plan plan);

 private:
  Checked<snapshot::StepResult> Take(const Move& move, bool apply);

  Machine machine_;
  std::chrono::nanoseconds deadline_;
  std::map<Vendor, Fd> channels_;
};

}  // namespace gpuward::agent
