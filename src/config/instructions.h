// Parses instructions as people write them in a flag, a request or the config file.
#pragma once

#include <vector>

#include "control/command.h"

namespace gpuward::config {

/// Returns the instruction in its canonical spelling, or an error if no GPU could accept its value.
Result<Instruction> ParseInstruction(const Instruction& written);

/// Parses the instructions of one command, and sorts them into the order in which they are carried
/// out. It refuses instructions that cannot be combined.
Result<std::vector<Instruction>> ParseInstructions(const std::vector<Instruction>& written);

}  // namespace gpuward::config
