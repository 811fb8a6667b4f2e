// Which events are faults, whose they are, and which of them a summary lists.
#pragma once

#include "usage/meter.h"

namespace gpuward {

/// A detach, which is part of every reset too, is an operator's act and shows as a gap instead.
bool IsFault(const Event& event);

/// Counts the event if it is a fault on one of the summary's devices. Past
/// `UsageSummary::kMaxFaults` the summary lists the most severe, and among equals the earliest.
void AddFault(UsageSummary& summary, const Event& event);

/// Likewise, if the fault struck `attribution`'s owner: it is the hardware's, or an application's
/// that is not known to be another's.
void ChargeFault(UsageSummary& summary, Event event, const Attribution& attribution);

}  // namespace gpuward
