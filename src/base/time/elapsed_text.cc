#include "base/time/elapsed_text.h"

#include <cmath>

#include <fmt/core.h>

namespace gpuward {

std::string FormatHours(double hours) {
  if (hours == 0 || hours >= 1000) return fmt::format("{:.0f}", hours);
  return fmt::format("{:.{}f}", hours, hours < 1 ? 4 : 2);
}

std::string FormatElapsed(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d {:02}h", whole / 86400, whole / 3600 % 24);
}

}  // namespace gpuward
