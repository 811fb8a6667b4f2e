// Tells a command that follows something for a long time whether to keep trying.
#pragma once

#include <algorithm>
#include <array>

#include "base/error.h"

namespace gpuward::cli {

/// An agent or a server that is away may come back, but a refusal stays a refusal.
inline bool IsWorthWaitingOut(const Error& error) {
  using enum ErrorCode;
  constexpr std::array kRefusals{kBadToken, kTokenExpired, kNotPermitted, kUnknownRoute,
                                 kUnknownNode};
  return std::ranges::count(kRefusals, error.code) == 0;
}

}  // namespace gpuward::cli
