// The words and numbers of scenarios and of `gpuward sim`'s arguments.
#pragma once

#include <span>
#include <string_view>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

/// The position of `word`. The error names the nearest one.
Result<std::size_t> ParseChoice(std::string_view word, std::span<const std::string_view> words);

/// A quantity, "IDLE..BUSY", a compute mode's name, or `not_supported`, `not_permitted` or `error`.
Result<SimValue> ParseValue(std::string_view text);

/// The functions whose name is this, with any version suffix. "all" is all of them.
Result<NvmlCallSet> ParseCalls(std::string_view name);

}  // namespace gpuward::sim
