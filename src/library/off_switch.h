// GPUWARD_CLIENT_DISABLE, and switches like it.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "base/enum_words.h"
#include "library/entries.h"

namespace gpuward::library {

/// Anything counts but the usual ways to say no.
inline bool IsSwitchedOn(const char* variable) {
  const char* value = std::getenv(variable);
  std::string_view rest = value ? value : "";
  const std::string_view word = TakeEntry(rest);
  return std::ranges::none_of(Words("", "0", "false", "no", "off"), [&](std::string_view no) {
    return word.size() == no.size() && StartsAlike(word, no);
  });
}

inline bool IsDisabledByEnvironment() { return IsSwitchedOn("GPUWARD_CLIENT_DISABLE"); }

}  // namespace gpuward::library
