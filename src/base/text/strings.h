// Taking ASCII text apart and putting it together.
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

/// Every piece between separators, empty ones included.
std::vector<std::string_view> Split(std::string_view text, char separator);

/// The whole text as a number, or nothing. Surrounding spaces are ignored.
std::optional<std::int64_t> ParseInteger(std::string_view text);
std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base = 10);
std::optional<double> ParseNumber(std::string_view text);

/// Two lower-case digits for each byte, and back.
std::string Hex(std::string_view bytes);
std::optional<std::string> FromHex(std::string_view digits);

/// Spaces and line ends make no difference.
std::optional<std::string> FromBase64(std::string_view text);

/// The candidate fewest edits away from `word`, ignoring case. Empty if there are no candidates.
std::string_view Nearest(std::string_view word, std::span<const std::string_view> candidates);

/// A user's text in quotes for a message, cut short if it is long.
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
