// Reads TORQUE's file server_priv/nodes, for `gpuward nodes declare --file`.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "model/fleet.h"

namespace gpuward::batch {

/// Returns the nodes whose line has `gpus=`. An error names the line.
Result<std::vector<NodeDeclaration>> ReadNodesFile(const std::string& path);

}  // namespace gpuward::batch
