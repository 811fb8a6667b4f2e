// What only a run of readings shows: error counts that rise, brakes, and the operator's thresholds.
// It does no I/O and reads no clock.
#pragma once

#include <map>
#include <vector>

#include "config/config.h"
#include "model/event.h"

namespace gpuward::agent {

/// Adds the mark, or renews the one with its code. That keeps its start, and never gets milder.
void PutMark(std::vector<HeldFinding>& held_findings, HeldFinding mark);

/// For one GPU.
class Symptoms {
 public:
  /// Leaves marks in the record. `now` is the time since boot.
  void Examine(const Gpu& gpu, const config::HealthPolicy& policy, std::chrono::nanoseconds now,
               GpuRecord& record);

 private:
  struct Window {
    std::chrono::nanoseconds start;
    double count;
  };

  void WatchRates(const Readings& readings, std::chrono::nanoseconds now,
                  std::chrono::nanoseconds passes_at, std::vector<HeldFinding>& held_findings);
  void WatchThresholds(const Gpu& gpu, std::span<const config::Threshold> thresholds,
                       std::chrono::nanoseconds now, std::chrono::nanoseconds passes_at,
                       GpuRecord& record);

  std::map<Metric, Window> windows_;
  std::map<std::tuple<Metric, bool, double>, std::chrono::nanoseconds> beyond_since_;
  bool first_look_ = true;
};

}  // namespace gpuward::agent
