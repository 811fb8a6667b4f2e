// The drivers from 575 to before 580.82 give the fields 251 to 273 other numbers than all other
// drivers do. `Field` has the numbers of the other drivers. These functions need only libc.
#pragma once

#include <cstdlib>
#include <utility>

#include "nvml/types.h"

namespace gpuward::nvml {

/// Translates between `Field` and one driver's numbers.
class FieldNumbering {
 public:
  FieldNumbering() = default;
  /// `version` is a driver's version, such as "575.57.08".
  explicit FieldNumbering(const char* version) {
    char* end = nullptr;
    const long branch = std::strtol(version, &end, 10);
    const long update = *end == '.' ? std::strtol(end + 1, nullptr, 10) : 0;
    is_shifted_ = branch >= 575 && std::pair(branch, update) < std::pair(580L, 82L);
  }

  Field ToDriver(Field field) const { return Rotate(field, kShift); }
  Field FromDriver(Field field) const { return Rotate(field, kCount - kShift); }

 private:
  // Those drivers have the last 5 of these 23 fields before the others.
  static constexpr unsigned kFirst = 251;
  static constexpr unsigned kCount = 23;
  static constexpr unsigned kShift = 5;

  Field Rotate(Field field, unsigned steps) const {
    const unsigned position = std::to_underlying(field) - kFirst;
    if (!is_shifted_ || position >= kCount) return field;
    return static_cast<Field>(kFirst + (position + steps) % kCount);
  }

  bool is_shifted_ = false;
};

}  // namespace gpuward::nvml
