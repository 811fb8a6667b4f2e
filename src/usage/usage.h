// The use of one device over time. An `Interval` covers the time between two rounds, and a `Usage`
// is the sum of any number of intervals. History, jobs and `gpuward run` all add up the same
// intervals, so their totals agree. These are plain values with no locking.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "model/gpu.h"

namespace gpuward {

/// The metrics for which a `Usage` keeps a minimum, a mean and a maximum.
inline constexpr std::array kStatisticMetrics{
    Metric::kUtilization, Metric::kSmActive,  Metric::kMemoryBusy,
    Metric::kMemoryUsed,  Metric::kPower,     Metric::kHotspotTemperature,
    Metric::kTemperature, Metric::kCoreClock, Metric::kTensorActive,
    Metric::kLinkTx,      Metric::kLinkRx,    Metric::kPcieTx,
    Metric::kPcieRx};

/// Returns the metric's position in `kStatisticMetrics`, or the array's size if the metric is not
/// there.
constexpr std::size_t StatisticIndexOf(Metric metric) {
  std::size_t position = 0;
  while (position < kStatisticMetrics.size() && kStatisticMetrics[position] != metric) ++position;
  return position;
}

/// The amounts that are summed over time. `kEnergy` is in joules, and the others are seconds spent
/// in that state. Stored records hold these numbers, so add new values at the end.
enum class UsageTotal : std::uint8_t {
  kEnergy,
  kIdle,
  kThrottled,
  kPowerThrottled,
  kThermalThrottled,
  /// The time in which power or heat held the clock down, weighted by the share of the maximum
  /// clock that was lost.
  kClockLost,
  kStuck,  ///< The time in which a job was stuck. It is part of `kIdle` too.
};
constexpr auto EnumNamesOf(UsageTotal) {
  return NameList("energy", "idle", "any", "power", "thermal", "clock_lost", "stuck");
}

/// Holds a sum for each `UsageTotal`. A sum is unknown, and not zero, until something is added to
/// it.
class UsageTotals {
 public:
  UsageTotals() { amounts_.fill(NAN); }

  std::optional<double> operator[](UsageTotal total) const;
  void Add(UsageTotal total, double amount);
  void Add(const UsageTotals& other);
  void Scale(UsageTotal total, double factor) {
    amounts_[static_cast<std::size_t>(total)] *= factor;
  }

 private:
  std::array<double, kEnumNames<UsageTotal>.size()> amounts_;
};

/// One device's readings and totals for the time from one round to the next. It has only the
/// metrics in `kStatisticMetrics`, because history keeps thousands of intervals in memory.
class Interval {
 public:
  Interval() { values_.fill(NAN); }

  /// Marks the metrics as stale, and keeps the totals.
  void DropValues();

  Reading operator[](Metric metric) const;
  /// Setting `kMemoryUsed` also resets the memory peak to that reading.
  void Set(Metric metric, const Reading& reading);
  /// Raises the memory peak to `bytes`, unless the peak is higher already or is unknown.
  void RaiseMemoryPeak(double bytes, WallTime at);

  double Seconds() const { return std::chrono::duration<double>(end - start).count(); }

  /// Returns the part of the interval between two times, with its totals scaled in proportion. The
  /// range must overlap the interval.
  Interval Part(WallTime from, WallTime to) const;

  WallTime start;
  WallTime end;  ///< `end - start` comes from the boot clock, so clock steps do not affect it.
  UsageTotals totals;
  double memory_peak = NAN;
  WallTime peak_at;
  bool has_readings = true;  ///< False for a gap, where at most the energy is known.

 private:
  std::array<double, kStatisticMetrics.size()> values_;
  std::array<Missing, kStatisticMetrics.size()> reasons_{};
};

/// The minimum, mean and maximum of one metric over some time.
struct Statistic {
  void Add(const Statistic& other);

  /// How long the metric had a value. If this is 0, only `missing` is meaningful.
  double seconds = 0;
  double min = 0;
  double mean = 0;  ///< The mean is weighted by time.
  double max = 0;
  WallTime max_at = {};
  Missing missing = Missing::kStale;
};

/// The sum of a device's intervals: a statistic for each metric, and the totals.
struct Usage {
  void Add(const Interval& interval);
  void Add(const Usage& other);

  const Statistic& operator[](Metric metric) const { return metrics[StatisticIndexOf(metric)]; }

  bool IsEmpty() const { return last == WallTime(); }

  /// Returns the idle time as a fraction of the time for which the utilization is known.
  std::optional<double> IdleRatio() const;

  double seconds = 0;  ///< How much of the time from `first` to `last` had readings.
  WallTime first = {};
  WallTime last = {};
  std::array<Statistic, kStatisticMetrics.size()> metrics = {};
  UsageTotals totals = {};
};

}  // namespace gpuward
