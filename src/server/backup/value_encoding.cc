#include "server/backup/value_encoding.h"

namespace gpuward::server::backup {
namespace {

constexpr char kInteger = 0;
constexpr char kText = 1;
constexpr char kBlob = 2;

void AppendNumber(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

std::optional<std::uint64_t> TakeNumber(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= (byte & 0x7F) << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

}  // namespace

void AppendValue(std::string& bytes, const store::SqlValue& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    bytes += kInteger;
    AppendNumber(bytes, static_cast<std::uint64_t>(*integer));
    return;
  }
  const auto* blob = std::get_if<store::Blob>(&value);
  const std::string_view content = blob ? blob->bytes : std::get<std::string_view>(value);
  bytes += blob ? kBlob : kText;
  AppendNumber(bytes, content.size());
  bytes += content;
}

std::optional<std::vector<store::SqlValue>> DecodeValues(std::string_view bytes) {
  std::vector<store::SqlValue> values;
  while (!bytes.empty()) {
    const char type = bytes.front();
    bytes.remove_prefix(1);
    const std::optional<std::uint64_t> number = TakeNumber(bytes);
    if (!number) return std::nullopt;
    if (type == kInteger) {
      values.emplace_back(static_cast<std::int64_t>(*number));
      continue;
    }
    if ((type != kText && type != kBlob) || *number > bytes.size()) return std::nullopt;
    const std::string_view content = bytes.substr(0, *number);
    bytes.remove_prefix(content.size());
    values.push_back(type == kText ? store::SqlValue(content) : store::Blob{content});
  }
  return values;
}

}  // namespace gpuward::server::backup
