#include "net/http/message.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward::net {

std::optional<std::string> PercentDecoded(std::string_view text, char plus) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i] == '+' ? plus : text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    unsigned char byte = 0;
    const auto parsed = std::from_chars(digits.begin(), digits.end(), byte, 16);
    if (digits.size() != 2 || parsed.ptr != digits.end()) return std::nullopt;
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return decoded;
}

std::optional<double> WeightOf(std::string_view header, std::string_view token) {
  std::optional<double> best;
  if (header.empty()) return best;
  const std::string lower = Lower(header);
  for (const std::string_view item : Split(lower, ',')) {
    const auto parts = Split(item, ';');
    if (Trim(parts.front()) != token) continue;
    double weight = 1;
    for (const std::string_view part : parts) {
      if (Trim(part).starts_with("q=")) weight = ParseNumber(Trim(part).substr(2)).value_or(0);
    }
    best = std::max(best.value_or(0), weight);
  }
  return best;
}

std::optional<std::vector<std::pair<std::string, std::string>>> ParseQuery(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string_view item : Split(query, '&')) {
    if (item.empty()) continue;
    const std::size_t equals = item.find('=');
    auto name = PercentDecoded(item.substr(0, equals), ' ');
    auto value =
        PercentDecoded(equals == std::string_view::npos ? "" : item.substr(equals + 1), ' ');
    if (!name || !value) return std::nullopt;
    parameters.emplace_back(*std::move(name), *std::move(value));
  }
  return parameters;
}

std::string Parameter(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + '=';
  for (const char letter : value) {
    const auto byte = static_cast<unsigned char>(letter);
    text += std::isalnum(byte) != 0 || letter == '-' ? std::string(1, letter)
                                                     : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string HostOf(std::string_view header) {
  header = header.starts_with('[') ? header.substr(1, header.find(']') - 1)
                                   : header.substr(0, header.find(':'));
  if (header.ends_with('.')) header.remove_suffix(1);
  return Lower(header);
}

}  // namespace gpuward::net
