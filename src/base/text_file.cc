#include "base/text_file.h"

#include <algorithm>

#include "base/file.h"
#include "base/unicode.h"

namespace gpuward {
namespace {

std::string FromUtf16(std::string_view bytes, bool little_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? second << 8 | first : first << 8 | second;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if (character >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    AppendCharacter(text, character);
  }
  return text;
}

}  // namespace

std::string CleanText(std::string_view bytes) {
  std::string converted;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    converted = FromUtf16(bytes, bytes.front() == '\xFF');
    bytes = converted;
  }
  if (bytes.ends_with('\x1A')) bytes.remove_suffix(1);  // The end-of-file mark of DOS tools.

  std::string text;
  while (!bytes.empty()) {
    const char32_t character = TakeCharacter(bytes);
    if (character == '\r') {
      if (!bytes.starts_with('\n') && !bytes.starts_with("\r\n")) text += '\n';
    } else if (character == 0xA0 || character == 0x202F) {
      text += ' ';
    } else if (character != 0xFEFF && character != 0x200B) {
      AppendCharacter(text, character);
    }
  }
  return text;
}

Result<std::string> ReadTextFile(const std::string& path) {
  Result<std::string> bytes = ReadFile(path, kLargestTextFile);
  if (!bytes) {
    bytes.error().status = ExitStatus::kBadInput;
    return bytes;
  }
  std::string text = CleanText(*bytes);
  if (const std::size_t nul = text.find('\0'); nul != std::string::npos) {
    const auto line = std::ranges::count(text.substr(0, nul), '\n') + 1;
    return Refuse(fmt::format("{}:{}: a NUL byte, so this is not a text file", path, line),
                  "save it as UTF-8");
  }
  return text;
}

}  // namespace gpuward
