#include "usage/usage.h"

#include <algorithm>

namespace gpuward {

std::optional<double> UsageTotals::operator[](UsageTotal total) const {
  const double amount = amounts_[static_cast<std::size_t>(total)];
  return std::isnan(amount) ? std::nullopt : std::optional(amount);
}

void UsageTotals::Add(UsageTotal total, double amount) {
  amounts_[static_cast<std::size_t>(total)] = (*this)[total].value_or(0) + amount;
}

void UsageTotals::Add(const UsageTotals& other) {
  for (const UsageTotal total : kAllValues<UsageTotal>) {
    if (const auto amount = other[total]) Add(total, *amount);
  }
}

Reading Interval::operator[](Metric metric) const {
  const std::size_t position = StatisticIndexOf(metric);
  return std::isnan(values_[position]) ? Absent(reasons_[position]) : values_[position];
}

void Interval::Set(Metric metric, const Reading& reading) {
  values_[StatisticIndexOf(metric)] = reading.value_or(NAN);
  if (!reading) reasons_[StatisticIndexOf(metric)] = reading.error();
  if (metric != Metric::kMemoryUsed) return;
  memory_peak = reading.value_or(NAN);
  peak_at = end;
}

void Interval::DropValues() {
  for (const Metric metric : kStatisticMetrics) {
    if ((*this)[metric] || !has_readings) Set(metric, Absent(Missing::kStale));
  }
}

void Interval::RaiseMemoryPeak(double bytes, WallTime at) {
  if (std::isnan(memory_peak) || bytes < memory_peak || (bytes == memory_peak && at > peak_at))
    return;
  memory_peak = bytes;
  peak_at = at;
}

Interval Interval::Part(WallTime from, WallTime to) const {
  Interval part = *this;
  part.start = std::max(start, from);
  part.end = std::min(end, to);
  for (const UsageTotal total : kAllValues<UsageTotal>)
    part.totals.Scale(total, part.Seconds() / Seconds());
  if (peak_at < part.start || peak_at > part.end) {
    part.Set(Metric::kMemoryUsed, (*this)[Metric::kMemoryUsed]);
  }
  return part;
}

void Statistic::Add(const Statistic& other) {
  if (seconds == 0)
    *this = other;
  else if (other.seconds > 0) {
    seconds += other.seconds;
    mean += (other.mean - mean) * other.seconds / seconds;
    min = std::min(min, other.min);
    if (other.max > max || (other.max == max && other.max_at < max_at)) {
      max = other.max;
      max_at = other.max_at;
    }
  }
}

void Usage::Add(const Interval& interval) {
  if (interval.end <= interval.start) return;
  Usage one{interval.has_readings ? interval.Seconds() : 0,
            interval.start,
            interval.end,
            {},
            interval.totals};
  for (const Metric metric : kStatisticMetrics) {
    Statistic& statistic = one.metrics[StatisticIndexOf(metric)];
    const Reading value = interval[metric];
    if (!value) {
      statistic.missing = value.error();
    } else if (metric == Metric::kMemoryUsed) {
      statistic = {one.seconds, *value, *value, interval.memory_peak, interval.peak_at};
    } else {
      statistic = {one.seconds, *value, *value, *value, interval.end};
    }
  }
  Add(one);
}

void Usage::Add(const Usage& other) {
  if (other.IsEmpty()) return;
  first = IsEmpty() ? other.first : std::min(first, other.first);
  last = std::max(last, other.last);
  totals.Add(other.totals);
  if (other.seconds <= 0) return;
  seconds += other.seconds;
  for (std::size_t i = 0; i < metrics.size(); ++i) metrics[i].Add(other.metrics[i]);
}

std::optional<double> Usage::IdleRatio() const {
  const double known = (*this)[Metric::kUtilization].seconds;
  if (known == 0) return std::nullopt;
  return std::min(totals[UsageTotal::kIdle].value_or(0) / known, 1.0);
}

}  // namespace gpuward
