// Leaves out the NVML calls that would tell nothing new, because each call costs CPU time. It skips
// the metrics that the GPU does not support, and applies the catalogue's `SkipRule`. Only the GPU's
// own thread may use a schedule.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "probe/driver.h"

namespace gpuward::probe::nvidia {

/// In each round, call `SkipUnsupported`, `SkipUnchanging` and `EndRound`, in that order.
class ReadSchedule {
 public:
  /// The GPU is asked again for an unsupported metric after this many rounds, and every minute.
  static constexpr int kRoundsBeforeRetry = 30;
  /// This many rounds are read in full after the GPU's use changes, so that all readings settle.
  static constexpr int kRoundsToSettle = 3;

  /// Skips the metrics that the GPU has never had, and has said that it does not support.
  void SkipUnsupported(RoundPlan& round) const;

  /// Applies each metric's `SkipRule`. `readings` must already have this round's memory use and
  /// utilization, so that a GPU that starts working is read in full in the same round.
  void SkipUnchanging(RoundPlan& round, const Readings& readings);

  /// Whether the GPU has had no process, no job and no work for a few rounds.
  bool IsAtRest() const { return quiet_rounds_ > kRoundsToSettle; }

  /// Whether the sample's processes differ from those of the last round that ended.
  bool HasOtherProcesses(const Sample& sample) const;

  /// Whether a mode that decides what the GPU supports differs from the last round that ended.
  bool HasOtherMode(const Readings& readings) const;

  void EndRound(const RoundPlan& round, const Sample& sample);

 private:
  struct MetricState {
    bool has_had_value = false;
    bool changed = false;  // The last read gave another value than the read before it.
    int rounds_until_retry = 0;
  };

  Readings last_;
  std::vector<std::uint32_t> pids_;
  std::array<MetricState, kMetricCount> metrics_{};
  int thin_rounds_ = 0;  // The rounds since the last full round.
  // These two counts stop at the first number above `kRoundsToSettle`.
  int quiet_rounds_ = 0;
  int steady_rounds_ = 0;
};

}  // namespace gpuward::probe::nvidia
