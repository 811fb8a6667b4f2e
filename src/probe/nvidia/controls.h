// Changes to NVIDIA's GPUs.
#pragma once

#include <memory>
#include <string>

#include "probe/controls.h"

namespace gpuward::probe::nvidia {

/// `tool` is nvidia-smi's path, which a reset takes. Empty if there is none.
std::unique_ptr<VendorControls> MakeControls(std::string library, std::string tool);

}  // namespace gpuward::probe::nvidia
