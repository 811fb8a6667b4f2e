// The arithmetic of readings that every driver needs.
#pragma once

#include <chrono>
#include <optional>
#include <span>

#include "model/reading.h"

namespace gpuward::probe {

/// A driver's unit as a fraction of ours. Dividing keeps 37% at exactly 0.37.
struct UnitScale {
  constexpr Reading Convert(double number) const {
    const double value = number * times / per;
    return value >= least && value <= max ? value : Absent(Missing::kError);
  }

  double times = 1;
  double per = 1;
  double max = 1e300;  ///< In our unit. Anything outside these two cannot be true.
  double least = 0;
};
inline constexpr UnitScale kPercent{1, 100, 1};
inline constexpr UnitScale kOpenEndedPercent{1, 100};
inline constexpr UnitScale kMilli{1, 1e3};
inline constexpr UnitScale kMicro{1, 1e6};
inline constexpr UnitScale kNano{1, 1e9};
inline constexpr UnitScale kMega{1e6};
inline constexpr UnitScale kKibi{1024};

constexpr UnitScale Celsius(double steps) { return {1, steps, 200, -100}; }

/// For a limit or a counter that its driver gives as 0 when it does not know.
constexpr Reading NonZero(const Reading& reading, Missing reason = Missing::kNotSupported) {
  return reading == 0 ? Absent(reason) : reading;
}

/// The first that has a value. If neither has, the reason that says more.
constexpr Reading Either(const Reading& first, const Reading& second) {
  return !first && (second || first.error() == Missing::kNotSupported) ? second : first;
}

constexpr Reading Difference(const Reading& whole, const Reading& part) {
  if (!whole) return whole;
  return part ? *whole - *part : part;
}

/// Two counts are never taken at quite the same moment, so their quotient can pass 1, and only its
/// first digits mean anything.
double ShareOfTime(double quotient);

enum class Combination { kSum, kMean, kMax };

/// Missing if any part is, since the rest would pass for the whole. Parts that are not supported
/// are left out.
Reading Combine(Combination how, std::span<const Reading> parts);

/// The rate at which a counter rises. Stale until there are two counts, and after it falls.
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
