// Marks a missing value in text that people read.
#pragma once

#include <string>

namespace gpuward {

inline std::string OrDash(const std::string& text) { return text.empty() ? "-" : text; }

}  // namespace gpuward
