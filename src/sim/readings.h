// A scenario's `readings`: all that gpuward showed of a GPU, as `gpuward doctor --capture` writes
// it.
#pragma once

#include "base/error.h"
#include "base/formats/yaml.h"
#include "sim/state.h"

namespace gpuward::sim {

/// Leaves the GPU with these sensors and no others. Metrics that follow from others, or that the
/// simulator does not have, are passed over.
Result<> ReplayReadings(const Yaml& readings, const SimState& state, SimGpu& gpu);

}  // namespace gpuward::sim
