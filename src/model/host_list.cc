#include "model/host_list.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include <fmt/core.h>

#include "model/selector.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxNameLength = 253;
constexpr std::size_t kMaxDigits = 9;
constexpr std::size_t kMaxGlobs = 64;

using NamesOrError = Result<std::vector<std::string>>;

Failure Invalid(std::string message) { return Fail(ErrorCode::kBadHostList, std::move(message)); }

Failure TooManyNames() {
  return Invalid(fmt::format("the list names over {} nodes", HostList::kMaxNames));
}

/// Splits the text at the commas and spaces outside brackets, and removes spaces inside brackets.
std::vector<std::string> SplitItems(std::string_view text) {
  std::vector<std::string> items(1);
  bool inside = false;
  for (const unsigned char c : text) {
    inside = c == '[' || (inside && c != ']');
    const bool space = std::isspace(c) != 0;
    if (!inside && (space || c == ',')) {
      items.emplace_back();
    } else if (!space) {
      items.back() += static_cast<char>(std::tolower(c));
    }
  }
  std::erase(items, "");
  return items;
}

/// Expands ranges such as "01-16,20". Each number is padded with zeros to the width of the first
/// number of its range.
NamesOrError ExpandRanges(std::string_view ranges) {
  const auto number = [](std::string_view digits) {
    int value = -1;
    if (digits.size() <= kMaxDigits && digits.find_first_not_of("0123456789") == std::string::npos)
      std::from_chars(digits.begin(), digits.end(), value);
    return value;
  };
  std::vector<std::string> numbers;
  for (std::size_t start = 0; start <= ranges.size();) {
    const std::string_view range = ranges.substr(start, ranges.find(',', start) - start);
    start += range.size() + 1;
    const std::string_view first = range.substr(0, range.find('-'));
    const int low = number(first);
    const int high = number(range.substr(range.find('-') + 1));
    if (low < 0 || high < low)
      return Invalid(fmt::format(
          "\"{:.40}\" is not a number or an ascending range of numbers with up to {} digits", range,
          kMaxDigits));
    if (numbers.size() + high - low >= HostList::kMaxNames) return TooManyNames();
    for (int n = low; n <= high; ++n) numbers.push_back(fmt::format("{:0{}}", n, first.size()));
  }
  return numbers;
}

NamesOrError ExpandItem(std::string_view item) {
  std::vector<std::string> names(1);
  // This text has yet to be appended to every name. Appending each piece to 100,000 names as soon
  // as the piece is parsed would take seconds.
  std::string pending_suffix;
  std::size_t max_length = 0;
  while (!item.empty()) {
    const std::size_t end = item.starts_with('[') ? item.find(']') : item.find('[');
    NamesOrError parts = std::vector{std::string(item.substr(0, end))};
    if (item.starts_with('[')) {
      if (end == std::string_view::npos) return Invalid("a [ is not closed");
      parts = ExpandRanges(item.substr(1, end - 1));
      item.remove_prefix(1);
    }
    item.remove_prefix(std::min(end, item.size()));
    if (!parts) return parts;
    if (names.size() * parts->size() > HostList::kMaxNames) return TooManyNames();
    max_length += std::ranges::max(*parts, {}, &std::string::size).size();
    if (max_length > kMaxNameLength)
      return Invalid(fmt::format("a name may have at most {} characters", kMaxNameLength));
    if (parts->size() == 1) {
      pending_suffix += parts->front();
      continue;
    }
    for (std::string& start : std::exchange(names, {})) {
      start += pending_suffix;
      for (const std::string& part : *parts) names.push_back(start + part);
    }
    pending_suffix.clear();
  }
  for (std::string& name : names) name += pending_suffix;
  return names;
}

}  // namespace

bool IsNodeName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameLength && name != "all" &&
         std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

Result<HostList> HostList::Parse(std::string_view text) {
  HostList list;
  std::size_t count = 0;
  for (const std::string& item : SplitItems(text)) {
    const std::vector<std::string> names =
        TRY(ExpandItem(item == "all" ? "*" : std::string_view(item)));
    count += names.size();
    if (count > kMaxNames) return TooManyNames();
    for (const std::string& name : names) {
      std::string without_wildcards = name;
      std::ranges::replace_if(without_wildcards, [](char c) { return c == '*' || c == '?'; }, 'x');
      if (!IsNodeName(without_wildcards))
        return Invalid(fmt::format("\"{:.60}\" is not a node's name", name));
      if (list.known_.insert(name).second)
        (without_wildcards == name ? list.names_ : list.globs_).push_back(name);
      if (list.globs_.size() > kMaxGlobs)
        return Invalid(fmt::format("the list has over {} globs", kMaxGlobs));
    }
  }
  if (count == 0) return Invalid("the list is empty");
  return list;
}

bool HostList::Has(const std::string& name) const {
  return known_.contains(name) ||
         std::ranges::any_of(globs_, [&](const std::string& g) { return GlobMatches(g, name); });
}

}  // namespace gpuward
