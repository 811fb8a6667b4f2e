// Says what a GPU's findings call for: a reset, a reboot, or a person. These are pure functions.
#pragma once

#include <vector>

#include "model/node.h"

namespace gpuward::agent {

/// Returns the worst of the findings that take the GPU out of service, or null. The findings that a
/// repair raises are not faults, and never count.
const HealthReason* WorstFault(const Gpu& gpu);

/// Is like `WorstFault`, and also leaves out failed tests, which only another test can disprove.
const HealthReason* WorstFaultBesidesTests(const Gpu& gpu);

/// Returns a finding that no remedy mends, because the card needs a person, or null.
const HealthReason* FindIrreparableFault(const Gpu& gpu);

/// Returns the remedy that mends all of the GPU's faults that have a known remedy. It is `kNone` if
/// no fault has one, as is the case for a threshold, a missing permission or a failed test.
Remedy RemedyFor(const Gpu& gpu);

/// Returns `gpu`, and the other GPUs of the node that its driver resets together with it.
std::vector<const Gpu*> GpusResetWith(const Gpu& gpu, const Node& node);

}  // namespace gpuward::agent
