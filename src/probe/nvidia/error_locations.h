// Reads where an older NVIDIA GPU's memory errors were: which pages it has retired, and which kinds
// of on-chip memory had errors. Each list is read again only when its totals change. Only the GPU's
// own thread may use this class.
#pragma once

#include <array>
#include <optional>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

class ErrorLocations {
 public:
  ErrorLocations(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  /// `sample` must already have this round's totals.
  void Read(const RoundPlan& round, Sample& sample);

  /// Makes the next round read both lists again.
  void Forget() {
    page_totals_.reset();
    error_totals_.reset();
  }

 private:
  // These two return false if a call failed, so that it must be made again.
  bool ReadRetiredPages(Sample& sample) const;
  bool ReadOnChipErrors(Sample& sample) const;

  const NvmlLibrary& nvml_;
  Device device_;
  // The totals at the time when each list was read.
  std::optional<std::array<Reading, 2>> page_totals_;
  std::optional<std::array<Reading, 4>> error_totals_;
};

}  // namespace gpuward::probe::nvidia
