#include "base/text/strings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

namespace gpuward {
namespace {

constexpr std::size_t kMaxQuotedBytes = 80;

template <typename Number>
std::optional<Number> Parse(std::string_view text, auto... base) {
  text = Trim(text);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

std::size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string Lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string Upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const std::size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::optional<std::int64_t> ParseInteger(std::string_view text) {
  return Parse<std::int64_t>(text);
}

std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base) {
  text = Trim(text);
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  return Parse<std::uint64_t>(text, base);
}

std::optional<double> ParseNumber(std::string_view text) {
  const std::optional<double> number = Parse<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::string_view ClosestMatch(std::string_view word, std::span<const std::string_view> candidates) {
  const std::string wanted = Lower(word.substr(0, kMaxQuotedBytes));
  std::string_view nearest;
  std::size_t min_edits = SIZE_MAX;
  for (const std::string_view candidate : candidates) {
    // The user may have typed only the start of a name: "temperature" for "temperature_celsius".
    const std::string whole = Lower(candidate);
    const std::size_t edits = std::min(EditDistance(wanted, whole),
                                       EditDistance(wanted, whole.substr(0, wanted.size())) + 1);
    if (edits >= min_edits) continue;
    min_edits = edits;
    nearest = candidate;
  }
  return nearest;
}

std::string Quoted(std::string_view text) {
  return fmt::format("\"{}{}\"", text.substr(0, kMaxQuotedBytes),
                     text.size() > kMaxQuotedBytes ? "..." : "");
}

std::string Hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

std::optional<std::string> FromHex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2)) {
    const auto byte = ParseUnsigned(digits.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return digits.empty() ? std::optional(bytes) : std::nullopt;
}

}  // namespace gpuward
