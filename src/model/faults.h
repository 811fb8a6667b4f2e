// Which events are faults, whose they are, and which of them a summary lists.
#pragma once

#include "model/meter.h"

namespace gpuward {

/// A detach, which is part of every reset too, is an operator's act and shows as a gap instead.
bool IsFault(const Event& event);

/// Counts the event if it is a fault on one of the summary's devices. Past `Summary::kMostFaults`
/// the summary lists the most severe, and among equals the earliest.
void AddFault(Summary& summary, const Event& event);

/// Likewise, if the fault struck `stake`'s owner: it is the hardware's, or an application's that is
/// not known to be another's.
void ChargeFault(Summary& summary, Event event, const Stake& stake);

}  // namespace gpuward
