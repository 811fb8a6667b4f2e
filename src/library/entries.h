// The text of a variable that lists devices.
#pragma once

#include <algorithm>
#include <string_view>

namespace gpuward::library {

/// What stands before the separator, which is removed from `text` along with it.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view head(text.begin(), std::ranges::find(text, separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

inline bool TakePrefix(std::string_view& text, std::string_view prefix) {
  const bool there = text.starts_with(prefix);
  if (there) text.remove_prefix(prefix.size());
  return there;
}

inline std::string_view TakeEntry(std::string_view& list) {
  std::string_view entry = TakeUntil(list, ',');
  while (!entry.empty() && entry.front() <= ' ') entry.remove_prefix(1);
  while (!entry.empty() && entry.back() <= ' ') entry.remove_suffix(1);
  return entry;
}

/// The digits that it starts with, as CUDA reads "1gpu" as 1. -1 if there are none.
inline int LeadingNumber(std::string_view text) {
  constexpr int kBeyondAny = 1'000'000;
  int number = -1;
  for (const char c : text) {
    if (c < '0' || c > '9') break;
    number = std::min(std::max(number, 0) * 10 + (c - '0'), kBeyondAny);
  }
  return number;
}

inline bool StartsAlike(std::string_view text, std::string_view prefix) {
  const auto alike = [](char a, char b) { return (a | ' ') == (b | ' '); };
  return prefix.size() <= text.size() &&
         std::equal(prefix.begin(), prefix.end(), text.begin(), alike);
}

}  // namespace gpuward::library
