// The arithmetic on readings that every driver needs: units, fallbacks, sums and rates.
#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "model/reading.h"

namespace gpuward::probe {

/// Converts a number from a driver's unit to gpuward's unit, and rejects impossible values. The
/// factor is the fraction `times / per`, because dividing by 100 gives the double that is closest
/// to the true value, and multiplying by 0.01 may not.
struct UnitScale {
  constexpr Reading Convert(double number) const {
    const double value = number * times / per;
    return value >= min && value <= max ? value : Absent(Missing::kError);
  }

  double times = 1;
  double per = 1;
  double max = 1e300;  ///< The plausible range, in gpuward's unit. A value outside it is an error.
  double min = 0;
};
inline constexpr UnitScale kPercent{1, 100, 1};
inline constexpr UnitScale kOpenEndedPercent{1, 100};
inline constexpr UnitScale kMilli{1, 1e3};
inline constexpr UnitScale kMicro{1, 1e6};
inline constexpr UnitScale kNano{1, 1e9};
inline constexpr UnitScale kMega{1e6};
inline constexpr UnitScale kKibi{1024};

/// `steps` is the number of the driver's units in one degree.
constexpr UnitScale Celsius(double steps) { return {1, steps, 200, -100}; }

/// Treats 0 as missing, for a limit or counter that its driver reports as 0 when unknown.
constexpr Reading NonZero(const Reading& reading, Missing reason = Missing::kNotSupported) {
  return reading == 0 ? Absent(reason) : reading;
}

/// Returns the first reading that has a value. If neither has a value, returns the more informative
/// reason.
constexpr Reading Either(const Reading& first, const Reading& second) {
  return !first && (second || first.error() == Missing::kNotSupported) ? second : first;
}

constexpr Reading Difference(const Reading& whole, const Reading& part) {
  if (!whole) return whole;
  return part ? *whole - *part : part;
}

/// Limits a quotient of two counters to 1, and rounds it. The counters are never read at exactly
/// the same moment, so the quotient can exceed 1, and only its first digits are meaningful.
double ShareOfTime(double quotient);

enum class Combination { kSum, kMean, kMax };

/// Returns the sum, mean or maximum of the parts. It skips the parts that are not supported. If any
/// other part is missing, the result is missing too, because a partial result would be mistaken for
/// the total.
Reading Combine(Combination how, std::span<const Reading> parts);

/// Computes how fast a counter rises, per second. The rate is stale until there are two counts, and
/// again after the counter falls.
class CounterRate {
 public:
  /// The rate is rounded to a multiple of 1 / `steps`.
  explicit CounterRate(double steps = 1) : steps_(steps) {}

  Reading Update(const Reading& count, std::chrono::nanoseconds now);
  void Forget() { count_.reset(); }

 private:
  double steps_;
  std::optional<double> count_;
  std::chrono::nanoseconds counted_at_{};
};

}  // namespace gpuward::probe
