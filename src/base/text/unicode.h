// Text from drivers, processes and users is arbitrary bytes. These keep it text wherever it goes.
#pragma once

#include <string>
#include <string_view>

namespace gpuward {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

/// Removes the first character from `text`, which must not be empty. A byte that starts no valid
/// UTF-8 sequence counts as one U+FFFD.
char32_t TakeCharacter(std::string_view& text);
void AppendCharacter(std::string& text, char32_t character);

/// The position of the first byte that starts no valid UTF-8 sequence, or `npos`.
std::size_t FindInvalidUtf8(std::string_view text);

/// Whether a terminal would act on it instead of showing it: C0, C1 and bidirectional controls.
bool IsControl(char32_t character);

/// Valid UTF-8 with every control spelled out (`\n`, `\x1b`, `\u202e`).
std::string Printable(std::string_view text);

/// The first whole characters that fit in `bytes`, even once bad ones have been replaced.
std::string_view CutToBytes(std::string_view text, std::size_t bytes);

/// How many terminal columns printable text takes.
std::size_t DisplayWidth(std::string_view text);

/// Printable text cut to `width` columns, ending in `~` if something was cut.
std::string Shortened(std::string_view text, std::size_t width);

}  // namespace gpuward
