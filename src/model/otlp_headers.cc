#include "model/otlp_headers.h"

#include <algorithm>
#include <cctype>

#include "base/enum_names.h"
#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxHeaderBytes = 16 << 10;
constexpr auto kHeadersOfTheBody =
    NameList("content-type", "content-length", "content-encoding", "transfer-encoding");

Result<std::string> Unescape(std::string_view text) {
  std::string plain;
  for (std::size_t percent = 0; (percent = text.find('%')) != std::string_view::npos;) {
    const std::optional<std::string> byte = FromHex(text.substr(percent + 1, 2));
    if (!byte || byte->empty())
      return BadInput("a % is not followed by two hexadecimal digits", "write % itself as %25");
    plain.append(text.substr(0, percent)).append(*byte);
    text.remove_prefix(percent + 3);
  }
  return plain.append(text);
}

bool IsNameCharacter(unsigned char c) {
  return std::isalnum(c) != 0 || std::string_view("-_.").contains(static_cast<char>(c));
}

bool IsQuoted(std::string_view value) {
  return value.size() > 1 && value.front() == value.back() &&
         (value.front() == '"' || value.front() == '\'');
}

Result<> AppendHeader(std::string& lines, std::string_view name, std::string_view value) {
  if (name.empty() || !std::ranges::all_of(name, IsNameCharacter))
    return BadInput("a header's name may have only letters, digits, dashes, dots and underscores");
  if (name.starts_with("OTEL_"))
    return BadInput("this is a variable, and not a header", "keep only the variable's value");
  if (std::ranges::count(kHeadersOfTheBody, Lower(name)) > 0)
    return BadInput("gpuward itself sets the headers that describe the request's body");
  if (Lower("\n" + lines).contains(fmt::format("\n{}:", Lower(name))))
    return BadInput("two headers have the same name");
  if (Trim(value).empty()) return BadInput("a header has no value");
  if (IsQuoted(value)) return BadInput("a header's value is in quotes", "leave out the quotes");
  if (!std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }))
    return BadInput("a header's value has a control character, or a character outside ASCII");
  lines.append(name).append(": ").append(value) += '\n';
  if (lines.size() > kMaxHeaderBytes)
    return BadInput(fmt::format("the headers are longer than {} bytes", kMaxHeaderBytes));
  return {};
}

Result<> AppendPairs(std::string& lines, std::string_view text) {
  for (const auto& [name, value] : TRY(ParseOtelPairs(text))) TRY(AppendHeader(lines, name, value));
  return {};
}

Result<> AppendLine(std::string& lines, std::string_view line) {
  const std::size_t separator = line.find_first_of(":=");
  if (separator == std::string_view::npos) {
    return BadInput("the line is not a header",
                    "write a name and a value, like Authorization: Bearer TOKEN");
  }
  if (line.contains(" #")) return BadInput("a comment must be on a line of its own");
  if (line[separator] == '=') return AppendPairs(lines, line);
  return AppendHeader(lines, Trim(line.substr(0, separator)), Trim(line.substr(separator + 1)));
}

}  // namespace

Result<std::vector<Attribute>> ParseOtelPairs(std::string_view text) {
  std::vector<Attribute> pairs;
  for (const std::string_view item : Split(text, ',')) {
    if (Trim(item).empty()) continue;
    const std::size_t equals = item.find('=');
    const std::string_view key = Trim(item.substr(0, equals));
    if (equals == std::string_view::npos || key.empty()) {
      return BadInput("an item is not of the form key=value",
                      "separate the items with commas, and write a comma in a value as %2C");
    }
    std::string value = TRY(Unescape(Trim(item.substr(equals + 1))));
    pairs.push_back({TRY(Unescape(key)), std::move(value)});
  }
  return pairs;
}

Result<std::string> ParseHeadersVariable(std::string_view text) {
  std::string lines;
  TRY(AppendPairs(lines, text));
  return lines;
}

Result<std::string> ParseHeadersFile(std::string_view text, const std::string& path) {
  std::string lines;
  for (int number = 0; const std::string_view written : Split(text, '\n')) {
    ++number;
    const std::string_view line = Trim(written);
    if (line.empty() || line.starts_with('#')) continue;
    if (const Result<> added = AppendLine(lines, line); !added) {
      return BadInput(fmt::format("{}:{}: {}", path, number, added.error().message),
                      added.error().hint);
    }
  }
  // The file is most likely being rewritten, and a receiver's refusal would lose the data.
  if (lines.empty()) return BadInput(path + ": the file has no header");
  return lines;
}

bool RepeatsHeaderValue(std::string_view text, std::string_view headers) {
  constexpr std::size_t kShortestSecret = 4;
  constexpr std::size_t kRecognizablePart = 6;
  const std::string lower_text = Lower(text);
  for (const std::string_view line : Split(headers, '\n')) {
    const std::string value = Lower(line.substr(line.find(':') + 1));
    for (const std::string_view word : Split(value, ' ')) {
      const std::size_t length = std::clamp(word.size(), kShortestSecret, kRecognizablePart);
      for (std::size_t start = 0; start + length <= word.size(); ++start) {
        if (lower_text.contains(word.substr(start, length))) return true;
      }
    }
  }
  return false;
}

}  // namespace gpuward
