// Decides which health events count as faults in a usage summary, and whom each fault affected.
#pragma once

#include "usage/meter.h"

namespace gpuward {

/// Whether the event counts as a fault. Every event does, except a cleared finding and a detach. An
/// operator causes a detach, directly or with a reset, so a summary shows the detach as a gap.
bool IsFault(const Event& event);

/// Counts the event if it is a fault on one of the summary's devices. When there are more than
/// `UsageSummary::kMaxFaults`, the summary lists the most severe faults, preferring earlier ones.
void AddFault(UsageSummary& summary, const Event& event);

/// Calls `AddFault`, unless the event is an application's fault in somebody else's process. A
/// hardware fault is always added, but without the details of somebody else's process.
void ChargeFault(UsageSummary& summary, Event event, const Attribution& attribution);

}  // namespace gpuward
