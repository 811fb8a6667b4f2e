// Sets the range of the core clock through amdgpu's overdrive table. The same table holds voltages,
// memory clocks and fan settings, which other tools may have set and which must be kept.
#pragma once

#include <string>

#include "control/command.h"

namespace gpuward::probe::amd {

// `device` is the card's directory in sysfs.

Result<SettingState> ReadCoreClocks(const std::string& device);
Result<> LockCoreClocks(const std::string& device, double low_megahertz, double high_megahertz);

/// Restores the core clock's default range, and keeps the rest of the table unchanged.
Result<> UnlockCoreClocks(const std::string& device);

}  // namespace gpuward::probe::amd
