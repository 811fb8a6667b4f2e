// Finds the violations of one GPU's policy in a series of snapshots, and words them as DCGM does.
// The class does no I/O and reads no clock.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compat/dcgmi/policy_conditions.h"
#include "model/gpu.h"

namespace gpuward::compat::dcgmi {

class ViolationDetector {
 public:
  /// As in DCGM, a condition is reported at most this often. Xids are exempt, so that one Xid never
  /// hides the next.
  static constexpr std::chrono::seconds kMinPeriod{5};

  /// Returns the lines of each new violation. The errors that the GPU had before the first call are
  /// not new. `now` is a time since boot.
  std::vector<std::string> Check(const Gpu& gpu, const PolicyConditions& conditions,
                                 std::chrono::nanoseconds now);

 private:
  /// Returns the counter if it has risen since it was last taken.
  std::optional<long long> TakeRise(const Readings& readings, Metric counter);
  /// Returns an empty string if the condition is not violated.
  std::string CheckReadings(const Readings& readings, PolicyCondition condition, int limit);
  std::vector<std::string> TakeXids(const Gpu& gpu);

  std::map<Metric, double> counters_;
  std::optional<std::vector<XidCount>> xids_;
  std::map<PolicyCondition, std::chrono::nanoseconds> quiet_until_;
};

}  // namespace gpuward::compat::dcgmi
