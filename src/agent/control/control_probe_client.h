// Reads and changes GPU settings through control probes. A control probe is a process that is
// started for one command, so that a driver that hangs or crashes in a change harms neither the
// agent nor the probes that read. Use a client from one thread at a time.
#pragma once

#include <functional>
#include <memory>

#include "agent/sampling/machine.h"
#include "control/plan.h"
#include "wire/fleet/messages.h"

namespace gpuward::agent {

/// The connections to the control probes. Each vendor has at most one control probe.
class ControlProbes {
 public:
  virtual ~ControlProbes() = default;

  /// Sends the request to the vendor's probe, which is started if need be, and blocks for at most
  /// `timeout`. Fails with `kTimedOut` or `kInterrupted` if the probe hangs or crashes.
  virtual Result<wire::ControlReply> Exchange(Vendor vendor, const wire::ControlRequest& request,
                                              std::chrono::nanoseconds timeout) = 0;

  /// Tells the probes to exit, and does not wait for them.
  virtual void Stop() = 0;
  /// Whether every stopped probe has exited. A stuck probe still has its driver open.
  virtual bool HaveExited() = 0;
};

/// Returns probes that are real child processes.
std::shared_ptr<ControlProbes> MakeControlProbes(Machine machine);

/// Carries out plan steps through the probes, for one command. Each call blocks, but not beyond the
/// deadline, and no request is sent after the deadline.
struct ControlProbeClient {
  /// Fills in the `setting` of each step.
  CommandPlan ReadSettings(CommandPlan plan) const;
  /// Applies the step, and fills in its outcome.
  PlanStep Apply(PlanStep step) const;
  /// Sets back each setting that has changed since `ReadSettings` returned `earlier`. Returns the
  /// steps that this took.
  CommandPlan Restore(const CommandPlan& earlier) const;

  std::shared_ptr<ControlProbes> probes;
  std::function<std::chrono::nanoseconds()> now;  ///< The time since boot, like the deadline.
  std::chrono::nanoseconds deadline;
};

}  // namespace gpuward::agent
