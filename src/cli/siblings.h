// `gpuward agent` and `gpuward sim` are programs of their own, so that this one stays small.
#pragma once

#include <span>
#include <string>

#include "base/error.h"

namespace gpuward::cli {

/// If the arguments name such a command, becomes its program, and returns only if that fails.
Result<> BecomeSibling(std::span<const std::string> arguments);

}  // namespace gpuward::cli
