// The output of TORQUE's node health check. TORQUE keeps a node down only for as long as the check
// prints a line that starts with "ERROR".
#pragma once

#include <optional>
#include <string>

#include "base/error.h"

namespace gpuward::batch {

/// Prints `reason` on stdout as an error, unless it is empty, and saves it in `state_file`. If the
/// node's health is unknown, pass no reason: the saved one is then printed again.
Result<> ReportToTorque(const std::string& state_file, const std::optional<std::string>& reason);

}  // namespace gpuward::batch
