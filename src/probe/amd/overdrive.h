// amdgpu's overdrive table, through which the range of the core clock is set. The same table holds
// voltages, memory clocks and fan settings, which belong to whoever set them.
#pragma once

#include <string>

#include "control/command.h"

namespace gpuward::probe::amd {

// `device` is the card's directory in sysfs.

Result<SettingState> ReadCoreClocks(const std::string& device);
Result<> LockCoreClocks(const std::string& device, double low_megahertz, double high_megahertz);

/// Gives the core clock its default range, and leaves the rest of the table as it is.
Result<> UnlockCoreClocks(const std::string& device);

}  // namespace gpuward::probe::amd
