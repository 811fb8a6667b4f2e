// Splits, joins, parses and quotes ASCII text. The functions are safe to call from any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward {

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);
std::string Upper(std::string_view text);

/// Returns every piece between separators, including the empty pieces.
std::vector<std::string_view> Split(std::string_view text, char separator);

/// These parse a number, ignoring spaces around it. They return nothing unless the whole text is
/// one finite number.
std::optional<std::int64_t> ParseInteger(std::string_view text);
std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base = 10);
std::optional<double> ParseNumber(std::string_view text);

/// Converts bytes to and from hexadecimal, with two digits for each byte. `Hex` writes lower case.
std::string Hex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view digits);

/// Returns the candidate with the smallest edit distance from `word`, ignoring case, for a message
/// that suggests a correction. Returns an empty string if there are no candidates.
std::string_view ClosestMatch(std::string_view word, std::span<const std::string_view> candidates);

/// Puts a user's text in quotes for a message, and cuts the text after 80 bytes.
std::string Quoted(std::string_view text);

template <typename Range>
std::string Join(const Range& pieces, std::string_view separator) {
  std::string joined;
  std::string_view gap;
  for (const auto& piece : pieces) {
    joined.append(gap).append(piece);
    gap = separator;
  }
  return joined;
}

}  // namespace gpuward
