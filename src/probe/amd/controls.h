// Changes the power limit and clocks of AMD GPUs, and resets them.
#pragma once

#include <memory>
#include <string>

#include "probe/controls.h"

namespace gpuward::probe::amd {

std::unique_ptr<VendorControls> MakeControls(std::string sysroot);

}  // namespace gpuward::probe::amd
