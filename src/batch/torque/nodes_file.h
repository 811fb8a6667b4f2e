// TORQUE's server_priv/nodes.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "model/fleet.h"

namespace gpuward::cli::fleet {

/// The nodes that have `gpus=`. An error gives the line.
Result<std::vector<Declaration>> ReadNodesFile(const std::string& path);

}  // namespace gpuward::cli::fleet
