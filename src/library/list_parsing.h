// Parses the text of environment variables that list devices. These functions allocate nothing, and
// any thread may call them.
#pragma once

#include <algorithm>
#include <string_view>

namespace gpuward::library {

/// Returns the text before the first separator, and removes that text and the separator from
/// `text`.
inline std::string_view ConsumeUntil(std::string_view& text, char separator) {
  const std::string_view head(text.begin(), std::ranges::find(text, separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

/// Removes `prefix` from the start of `text`, and returns whether it was there.
inline bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

/// Removes the first entry from a comma-separated list, and returns it without surrounding spaces.
inline std::string_view ConsumeEntry(std::string_view& list) {
  std::string_view entry = ConsumeUntil(list, ',');
  while (!entry.empty() && entry.front() <= ' ') entry.remove_prefix(1);
  while (!entry.empty() && entry.back() <= ' ') entry.remove_suffix(1);
  return entry;
}

/// Parses the digits at the start of `text`, because CUDA reads "1gpu" as 1. Returns -1 if there
/// are no digits.
inline int LeadingNumber(std::string_view text) {
  constexpr int kMaxNumber = 1'000'000;
  int number = -1;
  for (const char c : text) {
    if (c < '0' || c > '9') break;
    number = std::min(std::max(number, 0) * 10 + (c - '0'), kMaxNumber);
  }
  return number;
}

inline bool StartsWithIgnoringCase(std::string_view text, std::string_view prefix) {
  const auto equal_ignoring_case = [](char a, char b) { return (a | ' ') == (b | ' '); };
  return prefix.size() <= text.size() &&
         std::equal(prefix.begin(), prefix.end(), text.begin(), equal_ignoring_case);
}

}  // namespace gpuward::library
