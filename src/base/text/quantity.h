// Amounts as people write them.
#pragma once

#include <string_view>

#include "base/error.h"

namespace gpuward {

struct Quantity {
  double value;  ///< In the base unit. Never negative.
  std::string_view
      unit;  ///< "ratio", "bytes", "hertz", "watts" or "celsius". Empty if none is given.
};

/// "0.5", "50%", "40 GiB", "2GB", "1980MHz", "300 W", "85C", "0x44".
Result<Quantity> ParseQuantity(std::string_view text);

}  // namespace gpuward
