// A coarse time series of one device's use during a job. It is small enough to be stored with the
// job, however long the job runs.
#pragma once

#include <vector>

#include "usage/usage.h"

namespace gpuward {

/// Point n covers the nth step after the job's start. The lists all have the same length, and hold
/// NaN where a metric had no value.
struct Timeline {
  static constexpr std::size_t kMaxPoints = 32;
  static constexpr double kFirstStepSeconds = 15;

  /// Adds an interval that begins `offset_seconds` after the job's start. The step doubles whenever
  /// the job outgrows `kMaxPoints`.
  void Add(double offset_seconds, const Interval& interval);

  /// Whether the lists can be indexed together, which a damaged record need not allow.
  bool IsConsistent() const;

  double step_seconds = 0;
  std::vector<float> seconds = {};  ///< How much of each step had readings.
  // These three are means.
  std::vector<float> utilization = {};
  std::vector<float> sm_active = {};
  std::vector<float> power_watts = {};
  std::vector<float> peak_memory_bytes = {};
};

}  // namespace gpuward
