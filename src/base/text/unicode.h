// Reads and writes UTF-8. Text from drivers, processes and users can be any bytes at all, and these
// functions make such text safe to print, measure and cut. They are safe to call from any thread.
#pragma once

#include <string>
#include <string_view>

namespace gpuward {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

/// Removes the first character from `text`, which must not be empty, and returns that character. A
/// byte that does not start a valid UTF-8 sequence counts as one U+FFFD.
char32_t TakeCharacter(std::string_view& text);
void AppendCharacter(std::string& text, char32_t character);

/// Returns the position of the first byte that does not start a valid UTF-8 sequence, or `npos`.
std::size_t FindInvalidUtf8(std::string_view text);

/// Whether a terminal would obey the character instead of showing it. These characters are the C0,
/// C1 and bidirectional controls, and the line and paragraph separators.
bool IsControl(char32_t character);

/// Returns the text as valid UTF-8, with each control character escaped (`\n`, `\x1b`, `\u202e`).
std::string Printable(std::string_view text);

/// Returns the longest prefix of whole characters that fits in `bytes`. An invalid byte counts as
/// the three bytes of U+FFFD, so the prefix still fits after such bytes have been replaced.
std::string_view TruncateToBytes(std::string_view text, std::size_t bytes);

/// Returns how many terminal columns the text occupies. The text must be `Printable`.
std::size_t DisplayWidth(std::string_view text);

/// Cuts `Printable` text to at most `width` columns. The result ends in `~` if anything was cut.
std::string TruncateToWidth(std::string_view text, std::size_t width);

}  // namespace gpuward
