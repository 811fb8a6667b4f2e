// A value, or the reason why there is none. Absent is never zero.
#pragma once

#include <array>
#include <cstdint>
#include <expected>

#include "base/enum_words.h"
#include "model/catalogue/metric.h"

namespace gpuward {

enum class Missing : std::uint8_t {
  kNotSupported,
  kNotPermitted,
  kDisabled,
  kSuspended,
  kStale,  ///< Too old, or a rate that waits for its second sample.
  kError,
};
constexpr auto WordsOf(Missing) {
  return Words("not_supported", "not_permitted", "disabled", "suspended", "stale", "error");
}

using Reading = std::expected<double, Missing>;

constexpr Reading Absent(Missing reason) { return std::unexpected(reason); }

constexpr bool IsAbsent(const Reading& reading, Missing reason) {
  return !reading && reading.error() == reason;
}

/// One reading for each metric. A driver that says nothing of a metric does not support it.
class Readings {
 public:
  explicit Readings(Missing reason = Missing::kNotSupported) { readings_.fill(Absent(reason)); }

  Reading& operator[](Metric metric) { return readings_[static_cast<std::size_t>(metric)]; }
  const Reading& operator[](Metric metric) const {
    return readings_[static_cast<std::size_t>(metric)];
  }

  /// Whether a 0/1 metric is known to be 1.
  bool IsSet(Metric metric) const { return (*this)[metric].value_or(0) != 0; }

  /// Takes every value away, for this reason. Those already missing keep their own.
  void Drop(Missing reason) {
    for (Reading& reading : readings_) {
      if (reading) reading = Absent(reason);
    }
  }

  bool operator==(const Readings&) const = default;

 private:
  std::array<Reading, kMetricCount> readings_;
};

/// Returns the utilization. Under MIG the driver has none, and reports the same share of time as
/// `kEngineActive`.
inline Reading UtilizationIn(const Readings& readings) {
  using enum Metric;
  const bool use_engine_activity =
      IsAbsent(readings[kUtilization], Missing::kNotSupported) && readings[kEngineActive];
  return readings[use_engine_activity ? kEngineActive : kUtilization];
}

}  // namespace gpuward
