// Applies a scenario's `readings`, which are a real GPU's metrics as `gpuward doctor --capture`
// writes them.
#pragma once

#include "base/error.h"
#include "base/formats/yaml.h"
#include "sim/state.h"

namespace gpuward::sim {

/// Replaces all of the GPU's sensors with these readings. Skips the metrics that are derived from
/// others, and those that the simulator does not have.
Result<> ReplayReadings(const DocumentValue& readings, const SimState& state, SimGpu& gpu);

}  // namespace gpuward::sim
