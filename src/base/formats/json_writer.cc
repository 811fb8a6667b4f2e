#include "base/formats/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <utility>

#include <fmt/core.h>

#include "base/text/unicode.h"

namespace gpuward {

void AppendNumber(std::string& text, double number) {
  std::array<char, 32> digits{};
  const bool whole = std::abs(number) < 9e18 && number == std::trunc(number);
  const auto result =
      whole ? std::to_chars(digits.begin(), digits.end(), static_cast<std::int64_t>(number))
            : std::to_chars(digits.begin(), digits.end(), number);
  text.append(digits.begin(), result.ptr);
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  Value(key);
  text_ += ':';
  follows_value_ = false;
  return *this;
}

void JsonWriter::Null() { Separate() += "null"; }

void JsonWriter::Value(std::string_view text) {
  Separate() += '"';
  // Most strings are keys, which need no escapes, and are copied whole.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) text_ += std::exchange(text, {});
  while (!text.empty()) {
    const char32_t character = TakeCharacter(text);
    if (IsControl(character)) {
      text_ += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(character));
      continue;
    }
    if (character == '"' || character == '\\') text_ += '\\';
    AppendCharacter(text_, character);
  }
  text_ += '"';
}

void JsonWriter::Value(double number) {
  std::isfinite(number) ? AppendNumber(Separate(), number) : Null();
}

std::string& JsonWriter::Separate() {
  if (follows_value_) text_ += ',';
  follows_value_ = true;
  return text_;
}

}  // namespace gpuward
