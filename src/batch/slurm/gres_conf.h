// Writes a gres.conf that describes this node's devices to Slurm.
#pragma once

#include <string>
#include <vector>

#include "batch/slurm/devices.h"

namespace gpuward::batch {

/// Returns the file's text. It fails if a device is not working or has no known device file.
Result<std::string> MakeGresConf(const Node& node, std::vector<GresDevice> devices,
                                 const std::string& sysroot);

}  // namespace gpuward::batch
