#include "base/text/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdint>

#include <fmt/core.h>

namespace gpuward {
namespace {

std::size_t WidthOf(char32_t character) {
  if (character < 0x80) return 1;
  const utf8proc_property_t& property =
      *utf8proc_get_property(static_cast<utf8proc_int32_t>(character));
  // utf8proc gives spacing marks, such as Devanagari vowel signs, no width. Terminals and ncurses
  // give them a column.
  return property.category == UTF8PROC_CATEGORY_MC ? 1 : property.charwidth;
}

}  // namespace

char32_t TakeCharacter(std::string_view& text) {
  utf8proc_int32_t character = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
  text.remove_prefix(length > 0 ? length : 1);
  return length > 0 ? static_cast<char32_t>(character) : kReplacementCharacter;
}

void AppendCharacter(std::string& text, char32_t character) {
  std::array<char, 4> bytes{};
  const utf8proc_ssize_t length = utf8proc_encode_char(
      static_cast<utf8proc_int32_t>(character), reinterpret_cast<utf8proc_uint8_t*>(bytes.data()));
  text.append(bytes.data(), length);
}

std::size_t FindInvalidUtf8(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t position = text.size() - rest.size();
    const bool is_literal_replacement = rest.starts_with("\uFFFD");
    if (TakeCharacter(rest) == kReplacementCharacter && !is_literal_replacement) return position;
  }
  return std::string_view::npos;
}

bool IsControl(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character <= 0x9F) ||
         (character >= 0x2028 && character <= 0x202E) ||
         (character >= 0x2066 && character <= 0x2069);
}

std::string Printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const char32_t character = TakeCharacter(text);
    const auto code = static_cast<std::uint32_t>(character);
    if (!IsControl(character)) {
      AppendCharacter(shown, character);
    } else if (character == '\n') {
      shown += "\\n";
    } else {
      shown += code < 0x100 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
  }
  return shown;
}

std::string_view TruncateToBytes(std::string_view text, std::size_t bytes) {
  std::string valid;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t kept = text.size() - rest.size();
    AppendCharacter(valid, TakeCharacter(rest));
    if (valid.size() > bytes) return text.substr(0, kept);
  }
  return text;
}

std::size_t DisplayWidth(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += WidthOf(TakeCharacter(text));
  return width;
}

std::string TruncateToWidth(std::string_view text, std::size_t width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  if (width == 0) return {};
  std::string kept;
  for (std::size_t used = 0;;) {
    const char32_t character = TakeCharacter(text);
    used += WidthOf(character);
    if (used >= width) return kept + '~';
    AppendCharacter(kept, character);
  }
}

}  // namespace gpuward
