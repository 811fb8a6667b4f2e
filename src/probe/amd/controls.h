// Changes to AMD's GPUs.
#pragma once

#include <memory>
#include <string>

#include "probe/controls.h"

namespace gpuward::probe::amd {

std::unique_ptr<VendorControls> MakeControls(std::string sysroot);

}  // namespace gpuward::probe::amd
