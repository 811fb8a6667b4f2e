// A reading is a metric's value, or the reason why the metric has no value. A missing value is
// never reported as zero.
#pragma once

#include <array>
#include <cstdint>
#include <expected>

#include "base/enum_names.h"
#include "model/catalogue/metric.h"

namespace gpuward {

/// Why a reading has no value.
enum class Missing : std::uint8_t {
  kNotSupported,
  kNotPermitted,
  kDisabled,   ///< The configuration has switched off the metric's collector.
  kSuspended,  ///< The GPU is asleep, and reading the metric would wake it.
  kStale,      ///< The value is too old, or is a rate that still needs a second sample.
  kError,
};
constexpr auto EnumNamesOf(Missing) {
  return NameList("not_supported", "not_permitted", "disabled", "suspended", "stale", "error");
}

using Reading = std::expected<double, Missing>;

constexpr Reading Absent(Missing reason) { return std::unexpected(reason); }

constexpr bool IsAbsent(const Reading& reading, Missing reason) {
  return !reading && reading.error() == reason;
}

/// Holds one reading for each metric. By default, a metric that is never set is `kNotSupported`.
class Readings {
 public:
  explicit Readings(Missing reason = Missing::kNotSupported) { readings_.fill(Absent(reason)); }

  Reading& operator[](Metric metric) { return readings_[static_cast<std::size_t>(metric)]; }
  const Reading& operator[](Metric metric) const {
    return readings_[static_cast<std::size_t>(metric)];
  }

  /// Whether a 0/1 metric is known to be 1.
  bool IsSet(Metric metric) const { return (*this)[metric].value_or(0) != 0; }

  /// Makes every value missing for `reason`. A reading that is already missing keeps its reason.
  void Drop(Missing reason) {
    for (Reading& reading : readings_) {
      if (reading) reading = Absent(reason);
    }
  }

  bool operator==(const Readings&) const = default;

 private:
  std::array<Reading, kMetricCount> readings_;
};

/// Returns the utilization. Under MIG the driver does not report utilization, so this returns
/// `kEngineActive`, which measures the same thing.
inline Reading UtilizationIn(const Readings& readings) {
  using enum Metric;
  const bool use_engine_activity =
      IsAbsent(readings[kUtilization], Missing::kNotSupported) && readings[kEngineActive];
  return readings[use_engine_activity ? kEngineActive : kUtilization];
}

}  // namespace gpuward
