#include "base/text/unicode.h"

#include <bit>
#include <clocale>
#include <cstdint>
#include <cwchar>

#include <fmt/core.h>

namespace gpuward {
namespace {

std::size_t WidthOf(char32_t character) {
  if (character < 0x80) return 1;
  static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const before = uselocale(utf8);
  const int width = wcwidth(static_cast<wchar_t>(character));
  uselocale(before);
  return width < 0 ? 1 : width;
}

}  // namespace

char32_t TakeCharacter(std::string_view& text) {
  const std::string_view bytes = text;
  const auto lead = static_cast<unsigned char>(bytes.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;

  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > bytes.size()) return kReplacementCharacter;
  char32_t character = lead & (0x7FU >> length);
  for (const unsigned char next : bytes.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return kReplacementCharacter;
    character = character << 6 | (next & 0x3F);
  }
  const bool overlong = character < (length == 2 ? 0x80U : 0x800U << 5 * (length - 3));
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  if (overlong || surrogate || character > 0x10FFFF) return kReplacementCharacter;
  text.remove_prefix(length - 1);
  return character;
}

void AppendCharacter(std::string& text, char32_t character) {
  if (character < 0x80) {
    text += static_cast<char>(character);
    return;
  }
  int trailing = 1;
  if (character >= 0x800) ++trailing;
  if (character >= 0x10000) ++trailing;
  text += static_cast<char>(0xFF80U >> trailing | character >> 6 * trailing);
  while (trailing-- > 0) text += static_cast<char>(0x80 | (character >> 6 * trailing & 0x3F));
}

std::size_t FindInvalidUtf8(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t position = text.size() - rest.size();
    const bool written_so = rest.starts_with("\uFFFD");
    if (TakeCharacter(rest) == kReplacementCharacter && !written_so) return position;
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

std::string_view CutToBytes(std::string_view text, std::size_t bytes) {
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

std::string Shortened(std::string_view text, std::size_t width) {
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
