// Orders as people write them, in a flag, a request or the config file.
#pragma once

#include <vector>

#include "control/command.h"

namespace gpuward::config {

/// The order in its one spelling, if any GPU could take it.
Result<Instruction> CheckOrder(const Instruction& written);

/// Each checked, in the order in which they are carried out. Only settings and the clearing of ECC
/// counts go together.
Result<std::vector<Instruction>> CheckOrders(const std::vector<Instruction>& written);

}  // namespace gpuward::config
