// The words about an entry of the audit log that `gpuward audit` and the API share. These functions
// do no I/O.
#pragma once

#include <string>
#include <vector>

#include "control/command.h"

namespace gpuward {

/// Returns text such as "power_limit=300W on 0, forced".
std::string DescribeRequest(const Command& command);

/// Returns a line for each change, such as "GPU 0: power_limit 700W -> 300W, done", and then one
/// for the error, if there is any.
std::vector<std::string> DescribeOutcome(const Receipt& receipt);

}  // namespace gpuward
