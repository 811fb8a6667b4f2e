// Counts each card's fatal hardware faults, and keeps a card that has had too many out of service.
// One fault often raises several findings, such as Xid 79 and then `off_the_bus`. So a fault lasts
// until the GPU is up and is free of all of them, and only then can the next fault begin. These
// functions do no I/O and read no clock.
#pragma once

#include "model/card.h"
#include "model/node.h"

namespace gpuward::agent {

/// Updates `record` from the GPU's findings, which must include those that the record holds, and
/// adds the finding `repeat_offender` if it is due. `record` is one of `stored.gpus`. The others
/// change too if a fault turns out to have a common cause. The faults `elsewhere` add to the card's
/// own. Returns whether any record has changed.
bool TrackFatalFaults(const Node& node, Gpu& gpu, GpuHealthRecord& record, NodeHealthRecord& stored,
                      const CardFaults& elsewhere);

/// Gives a repeat offender a new start. Any other card keeps its count, because operators clear
/// each single fault as a matter of course.
void GiveNewStart(GpuHealthRecord& record, const CardFaults& elsewhere, WallTime now);

}  // namespace gpuward::agent
