// Changes the settings of NVIDIA GPUs, and resets them.
#pragma once

#include <memory>
#include <string>

#include "probe/controls.h"

namespace gpuward::probe::nvidia {

/// The program nvidia-smi, which a reset needs.
struct ResetTool {
  std::string path;          ///< It is empty if the program is missing.
  std::string preload = {};  ///< The NVML to load into the program, if it cannot find its own.
};

std::unique_ptr<VendorControls> MakeControls(std::string library, ResetTool tool);

}  // namespace gpuward::probe::nvidia
