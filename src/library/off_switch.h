// Reads boolean environment variables, such as GPUWARD_CLIENT_DISABLE. No other thread may change
// the environment during a call.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "base/enum_names.h"
#include "library/list_parsing.h"

namespace gpuward::library {

/// Returns true unless the variable is unset, empty, "0", "false", "no" or "off", in any case.
inline bool IsVariableTrue(const char* variable) {
  const char* value = std::getenv(variable);
  std::string_view rest = value ? value : "";
  const std::string_view word = ConsumeEntry(rest);
  return std::ranges::none_of(NameList("", "0", "false", "no", "off"), [&](std::string_view no) {
    return word.size() == no.size() && StartsWithIgnoringCase(word, no);
  });
}

inline bool IsDisabledByEnvironment() { return IsVariableTrue("GPUWARD_CLIENT_DISABLE"); }

}  // namespace gpuward::library
