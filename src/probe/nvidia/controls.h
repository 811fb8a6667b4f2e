// Changes the settings of NVIDIA GPUs, and resets them.
#pragma once

#include <memory>
#include <string>

#include "probe/controls.h"

namespace gpuward::probe::nvidia {

/// `tool` is the path of nvidia-smi, which a reset needs. It is empty if nvidia-smi is missing.
std::unique_ptr<VendorControls> MakeControls(std::string library, std::string tool);

}  // namespace gpuward::probe::nvidia
