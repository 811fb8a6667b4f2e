#include "model/host_ranges.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxDigits = 9;  // A host list has no longer numbers in its ranges.

using Strings = std::vector<std::string>;

/// A name that has been cut at its numbers. Each number follows the text at the same position, and
/// the last text ends the name.
struct SplitName {
  Strings texts{""};
  Strings numbers;
};

SplitName SplitAtNumbers(std::string_view name) {
  SplitName split;
  while (!name.empty()) {
    const bool is_number = kDigits.contains(name.front());
    const std::string_view piece =
        name.substr(0, is_number ? name.find_first_not_of(kDigits) : name.find_first_of(kDigits));
    name.remove_prefix(piece.size());
    if (is_number && piece.size() <= kMaxDigits) {
      split.numbers.emplace_back(piece);
      split.texts.emplace_back();
    } else {
      split.texts.back() += piece;
    }
  }
  return split;
}

/// Every number of a range is padded with zeros to the width of the range's first number.
std::string RangesOf(Strings numbers) {
  std::ranges::sort(numbers, {}, [](std::string_view n) { return std::pair(n.size(), n); });
  Strings ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    const auto is_gap = [&](const std::string& number, const std::string& next) {
      return next != fmt::format("{:0{}}", ParseInteger(number).value_or(0) + 1, first->size());
    };
    const auto last = std::min(std::adjacent_find(first, numbers.end(), is_gap), numbers.end() - 1);
    ranges.push_back(last == first ? *first : *first + "-" + *last);
    first = last + 1;
  }
  return Join(ranges, ",");
}

/// Merges the names that differ only in the number at `position`.
std::set<Strings> FoldAt(const std::set<Strings>& names, std::size_t position) {
  std::map<Strings, Strings> numbers_by_rest;
  for (Strings name : names) {
    std::string number = std::exchange(name[position], "");
    numbers_by_rest[std::move(name)].push_back(std::move(number));
  }
  std::set<Strings> folded;
  for (const auto& [rest, numbers] : numbers_by_rest) {
    Strings name = rest;
    name[position] = numbers.size() == 1 ? numbers.front() : "[" + RangesOf(numbers) + "]";
    folded.insert(std::move(name));
  }
  return folded;
}

}  // namespace

std::string FoldHostNames(std::span<const std::string> names) {
  std::map<Strings, std::set<Strings>> numbers_by_texts;
  for (const std::string& name : names) {
    SplitName split = SplitAtNumbers(name);
    numbers_by_texts[std::move(split.texts)].insert(std::move(split.numbers));
  }
  Strings items;
  for (auto& [texts, alike] : numbers_by_texts) {
    for (std::size_t position = texts.size() - 1; position > 0; --position)
      alike = FoldAt(alike, position - 1);
    for (const Strings& numbers : alike) {
      std::string& item = items.emplace_back(texts.front());
      for (std::size_t i = 0; i < numbers.size(); ++i) item += numbers[i] + texts[i + 1];
    }
  }
  return Join(items, ",");
}

std::string FoldNumbers(std::span<const int> numbers) {
  Strings texts;
  for (const int number : numbers) texts.push_back(std::to_string(number));
  return RangesOf(std::move(texts));
}

}  // namespace gpuward
