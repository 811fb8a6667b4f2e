#include "base/formats/text_file.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward {
namespace {

Failure NotUtf8Error(std::string_view text, std::size_t position, const std::string& file,
                     std::string_view cause) {
  const auto line = std::ranges::count(text.substr(0, position), '\n') + 1;
  return BadInput(fmt::format("{}:{}: the file is not UTF-8 text: {}", file, line, cause),
                  "save it as UTF-8, or convert it with iconv");
}

Result<std::string> ReadUpTo(const std::string& path, std::size_t max_bytes) {
  Result<std::string> bytes = ReadFile(path, max_bytes);
  if (!bytes) bytes.error().exit_status = ExitStatus::kBadInput;
  return bytes;
}

}  // namespace

Result<std::string> ReadInputFile(const std::string& path) {
  return ReadUpTo(path, kMaxTextFileBytes);
}

std::string NormalizeText(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(1)) {
    // A file that was converted for Windows twice has "\r\r\n".
    if (bytes.starts_with("\r\n") || bytes.starts_with("\r\r\n")) continue;
    text += bytes.front() == '\r' ? '\n' : bytes.front();
  }
  return text;
}

Result<> CheckNoNul(std::string_view text, const std::string& file) {
  const std::size_t nul = text.find('\0');
  if (nul == std::string_view::npos) return {};
  return NotUtf8Error(text, nul, file, "it has a NUL byte, as UTF-16 and binary files do");
}

Result<> CheckUtf8(std::string_view text, const std::string& file) {
  TRY(CheckNoNul(text, file));
  const std::size_t bad = FindInvalidUtf8(text);
  if (bad == std::string_view::npos) return {};
  return NotUtf8Error(text, bad, file,
                      fmt::format("the byte 0x{} belongs to another encoding, such as Windows-1252",
                                  Hex(text.substr(bad, 1))));
}

Result<> CheckNoHiddenSpace(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const std::uint32_t character = TakeCharacter(rest);
    if (character == 0xA0 || character == 0x202F || character == 0x200B || character == 0xFEFF) {
      return BadInput(
          fmt::format("{} has a no-break or zero-width space (U+{:04X})", Quoted(text), character),
          "type it again, with plain spaces");
    }
  }
  return {};
}

Result<std::string> ReadTextFile(const std::string& path, std::size_t max_bytes) {
  std::string text = NormalizeText(TRY(ReadUpTo(path, max_bytes)));
  TRY(CheckUtf8(text, path));
  return text;
}

}  // namespace gpuward
