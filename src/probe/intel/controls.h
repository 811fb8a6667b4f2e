// Changes to Intel's GPUs.
#pragma once

#include <memory>
#include <string>

#include "probe/controls.h"

namespace gpuward::probe::intel {

std::unique_ptr<VendorControls> MakeControls(std::string sysroot);

}  // namespace gpuward::probe::intel
