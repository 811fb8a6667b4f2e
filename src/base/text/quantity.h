// Parses a number that a user has written with an optional unit, such as "40 GiB".
#pragma once

#include <string_view>

#include "base/error.h"

namespace gpuward {

struct Quantity {
  double value;  ///< The amount in `unit`. It is never negative.
  /// "ratio", "bytes", "hertz", "watts" or "celsius", or empty if the text had no unit.
  std::string_view unit;
};

/// Accepts texts such as "0.5", "50%", "40 GiB", "2GB", "1980MHz", "300 W", "85C" and "0x44".
Result<Quantity> ParseQuantity(std::string_view text);

}  // namespace gpuward
