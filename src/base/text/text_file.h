// Text files that people write: UTF-8, with or without a byte order mark, with any line ends.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward {

inline constexpr std::size_t kLargestTextFile = std::size_t{256} * 1024;

/// The file's bytes as they are. Any failure counts as bad input.
Result<std::string> ReadInputFile(const std::string& path);

/// The text without a leading byte order mark, and with `\n` line ends.
std::string CleanText(std::string_view bytes);

/// Refuses clean text that has a NUL byte, as UTF-16 and binary files do.
Result<> CheckNoNul(std::string_view text, const std::string& file);

/// Likewise, and refuses any byte that is not UTF-8.
Result<> CheckUtf8(std::string_view text, const std::string& file);

/// Refuses a no-break or zero-width space, which text that is copied from a web page may have.
/// It is for names and keywords, where nobody would see the cause. The error has no place.
Result<> CheckNoHiddenSpace(std::string_view text);

/// The file's `CleanText`, if it is UTF-8. Any failure counts as bad input.
Result<std::string> ReadTextFile(const std::string& path, std::size_t largest = kLargestTextFile);

}  // namespace gpuward
