// The file that holds a node's repairs. It exists only while there is a repair to remember.
#pragma once

#include <span>
#include <string>

#include "agent/repair/repair_state.h"
#include "base/error.h"

namespace gpuward::agent {

/// Returns the stored repairs. If the file cannot be read, each GPU in `last_withdrawn` gets a
/// failed repair instead, so that no untested GPU returns to service.
RepairStates ReadRepairFile(const std::string& path, std::span<const std::string> last_withdrawn,
                            WallTime now);

Result<> WriteRepairFile(const std::string& path, const RepairStates& states);

}  // namespace gpuward::agent
