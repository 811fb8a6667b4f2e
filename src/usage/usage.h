// Use of one GPU or partition over time, in pieces that add up. History, jobs and `run` are all
// sums of the same slices.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "model/gpu.h"

namespace gpuward {

/// The metrics that have a minimum, a mean and a maximum.
inline constexpr std::array kSummarised{
    Metric::kUtilization, Metric::kSmActive,  Metric::kMemoryBusy,
    Metric::kMemoryUsed,  Metric::kPower,     Metric::kHotspotTemperature,
    Metric::kTemperature, Metric::kCoreClock, Metric::kTensorActive};

/// `kSummarised.size()` for one that is not summarised.
constexpr std::size_t PlaceOf(Metric metric) {
  std::size_t place = 0;
  while (place < kSummarised.size() && kSummarised[place] != metric) ++place;
  return place;
}

/// Joules, and seconds. Stored records hold these numbers: append only.
enum class Total : std::uint8_t { kEnergy, kIdle, kThrottled, kPowerThrottled, kThermalThrottled };
constexpr auto WordsOf(Total) { return Words("energy", "idle", "any", "power", "thermal"); }

/// Each is unknown until something has been added to it.
class Totals {
 public:
  Totals() { amounts_.fill(NAN); }

  std::optional<double> operator[](Total total) const;
  void Add(Total total, double amount);
  void Add(const Totals& other);
  void Scale(Total total, double factor) { amounts_[static_cast<std::size_t>(total)] *= factor; }

 private:
  std::array<double, kWords<Total>.size()> amounts_;
};

/// The time from one round to the next. Kept small, as history holds thousands.
class Interval {
 public:
  Interval() { values_.fill(NAN); }

  /// Leaves only the totals.
  void DropValues();

  Reading operator[](Metric metric) const;
  void Set(Metric metric, const Reading& reading);
  /// Raises the peak, unless it is higher already.
  void NoteMemory(double bytes, WallTime at);

  double Seconds() const { return std::chrono::duration<double>(end - start).count(); }

  /// What falls between two times, which must overlap it.
  Interval Part(WallTime from, WallTime to) const;

  WallTime start;
  WallTime end;  ///< Its distance from the start comes from a clock that is never set.
  Totals totals;
  double memory_peak = NAN;
  WallTime peak_at;
  bool has_readings = true;  ///< False for a gap, which has at most its energy.

 private:
  std::array<double, kSummarised.size()> values_;
  std::array<Missing, kSummarised.size()> reasons_{};
};

struct Statistic {
  void Add(const Statistic& other);

  double seconds = 0;  ///< That had a value. If there were none, only `missing` means anything.
  double min = 0;
  double mean = 0;  ///< Weighted by time.
  double max = 0;
  WallTime max_at = {};
  Missing missing = Missing::kStale;
};

struct Usage {
  void Add(const Interval& interval);
  void Add(const Usage& other);

  const Statistic& operator[](Metric metric) const { return metrics[PlaceOf(metric)]; }

  bool IsEmpty() const { return last == WallTime(); }

  /// Of the time in which the utilization is known.
  std::optional<double> IdleRatio() const;

  double seconds = 0;  ///< That had readings, all of them between `first` and `last`.
  WallTime first = {};
  WallTime last = {};
  std::array<Statistic, kSummarised.size()> metrics = {};
  Totals totals = {};
};

}  // namespace gpuward
