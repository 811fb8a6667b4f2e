// The log that long-running programs write to stderr. It is safe to use from any thread. Control
// characters are escaped, so each message is exactly one line.
#pragma once

#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace gpuward {

enum class LogLevel { kInfo, kWarning, kError };

void Log(LogLevel level, std::string_view message);

template <typename... Args>
void LogInfo(fmt::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogWarning(fmt::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpuward
