// Files that people write, however their editor saved them.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward {

inline constexpr std::size_t kLargestTextFile = std::size_t{256} * 1024;

/// UTF-8 with `\n` line ends, from UTF-8 or UTF-16 with any line ends. Byte order marks and
/// zero-width spaces go, and no-break spaces become plain ones. Line numbers stay as they were.
std::string CleanText(std::string_view bytes);

/// The file's `CleanText`. Any failure counts as bad input.
Result<std::string> ReadTextFile(const std::string& path);

}  // namespace gpuward
