// Reads an Intel card's hwmon sensors, which only discrete cards have. They include energy but not
// power, so power is computed. Only the GPU's own thread may use this class.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "probe/driver.h"
#include "probe/drm/card.h"
#include "probe/drm/hwmon.h"

namespace gpuward::probe::intel {

class Sensors {
 public:
  explicit Sensors(const drm::Card& card) : card_(card) {}

  void Read(const RoundPlan& round, Sample& sample);
  void ForgetCounts() { power_.Forget(); }

 private:
  void ReadEnergy(Sample& sample);
  Reading PowerLimit() const;

  const drm::Card& card_;
  drm::Hwmon hwmon_;
  // The label is chosen once, so that the counter never jumps.
  std::optional<std::string> energy_label_;
  CounterRate power_{1000};
  Reading last_energy_ = 0;
  std::chrono::nanoseconds rose_at_{};
};

}  // namespace gpuward::probe::intel
