// Reads one GPU round after round, each value at its own pace. For use on one thread.
#pragma once

#include <chrono>
#include <memory>

#include "probe/driver.h"

namespace gpuward::probe {

class GpuReader {
 public:
  GpuReader(Driver& driver, int ordinal) : driver_(driver), ordinal_(ordinal) {}

  snapshot::Answer Identify();

  /// `now` is the time since boot.
  snapshot::Answer Read(Collectors disabled, std::chrono::nanoseconds now);

 private:
  Pace SlowestDue(std::chrono::nanoseconds now);

  Driver& driver_;
  int ordinal_;
  std::unique_ptr<Device> device_;
  std::optional<Collectors> disabled_;  // None until the device has been read.
  Sample sample_;
  std::array<std::chrono::nanoseconds, kWords<Pace>.size()> next_due_{};
};

}  // namespace gpuward::probe
