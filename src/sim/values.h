// Parses the names and numbers in scenarios and in the arguments of `gpuward sim`.
#pragma once

#include <span>
#include <string_view>

#include "base/error.h"
#include "sim/state.h"

namespace gpuward::sim {

/// Returns the position of `word` in `words`. The error suggests the closest match.
Result<std::size_t> ParseChoice(std::string_view word, std::span<const std::string_view> words);

/// Parses a quantity, "IDLE..BUSY", a compute mode's name, `not_supported`, `not_permitted` or
/// `error`. `key` is the value's name in a scenario, which decides what `text` may be.
Result<SimValue> ParseValue(std::string_view key, std::string_view text);

/// Selects the functions that have this name, with any version suffix. "all" selects every
/// function of NVML.
Result<CallSet> ParseCalls(std::string_view name);

}  // namespace gpuward::sim
