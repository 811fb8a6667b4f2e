// The lists that nvidia-smi shows for a GPU. These functions keep no state.
#pragma once

#include "compat/smi/subject.h"

namespace gpuward::compat::smi::lists {

/// Returns the MIG instances that the caller can reach.
SubjectList Instances(const Subject& gpu);
/// Returns the processes in the order of the report.
SubjectList Processes(const Subject& gpu);
/// Returns the processes that do more than graphics, in the driver's order.
SubjectList ComputeProcesses(const Subject& gpu);
/// The list has no items. It is complete if the driver's accounting is off.
SubjectList AccountedProcesses(const Subject& gpu);

SubjectList MemoryClocks(const Subject& gpu);
/// Returns the core clocks that go with an item of `MemoryClocks`.
SubjectList CoreClocks(const Subject& memory_clock);
/// Returns every supported pair of a memory clock and a core clock.
SubjectList ClockPairs(const Subject& gpu);

SubjectList CorrectedPages(const Subject& gpu);
SubjectList UncorrectedPages(const Subject& gpu);
/// Returns the pages of both causes. Where a cause's pages are not known, an item says why.
SubjectList RetiredPages(const Subject& gpu);

}  // namespace gpuward::compat::smi::lists
