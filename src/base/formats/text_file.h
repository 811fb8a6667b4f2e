// Reads text files that people write. Such a file is UTF-8, may start with a byte order mark, and
// may have Unix, Windows or old Mac line endings.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward {

inline constexpr std::size_t kMaxTextFileBytes = std::size_t{256} * 1024;

/// Returns the file's bytes unchanged. Any failure counts as bad input.
Result<std::string> ReadInputFile(const std::string& path);

/// Removes a leading byte order mark, and converts every line ending to `\n`.
std::string NormalizeText(std::string_view bytes);

/// Refuses text that has a NUL byte, as UTF-16 and binary files do. The error names the file and
/// the line, so the text must already have `\n` line endings.
Result<> CheckNoNul(std::string_view text, const std::string& file);

/// Does what `CheckNoNul` does, and also refuses any byte that is not valid UTF-8.
Result<> CheckUtf8(std::string_view text, const std::string& file);

/// Refuses a no-break or zero-width space, which text that is copied from a web page may have. Use
/// this check on names and keywords, where the user could not see what is wrong. The caller adds
/// the file and the line to the error.
Result<> CheckNoHiddenSpace(std::string_view text);

/// Reads the file, and applies `NormalizeText` and `CheckUtf8`. Any failure counts as bad input.
Result<std::string> ReadTextFile(const std::string& path,
                                 std::size_t max_bytes = kMaxTextFileBytes);

}  // namespace gpuward
