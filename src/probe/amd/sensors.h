// An amdgpu card's sensors. Where sysfs and `gpu_metrics` both have one, sysfs counts: the kernel
// has already put each chip's value into the same unit there. From MI300 on the table's units are
// documented, and it counts, since one read of it spares the firmware a query for each file.
#pragma once

#include <chrono>
#include <map>

#include "probe/amd/gpu_metrics.h"
#include "probe/driver.h"
#include "probe/drm/card.h"
#include "probe/drm/hwmon.h"

namespace gpuward::probe::amd {

class Sensors {
 public:
  explicit Sensors(const drm::Card& card) : card_(card) {}

  /// Gives the firmware's table, which holds the reason for each value if it could not be read.
  GpuMetrics Read(const RoundPlan& round, std::chrono::nanoseconds now, Readings& readings);

  Reading MemoryUsed(const Reading& total) const;

  void ForgetCounts() { rates_.clear(); }

 private:
  GpuMetrics ReadTable(const RoundPlan& round) const;
  Reading Number(std::string_view file, UnitScale unit = {}) const;
  void ReadMemory(const RoundPlan& round, Readings& readings) const;
  void ReadFromTable(const RoundPlan& round, const GpuMetrics& table, std::chrono::nanoseconds now,
                     Readings& readings);

  const drm::Card& card_;
  drm::Hwmon hwmon_;
  std::map<Metric, CounterRate> rates_;
};

}  // namespace gpuward::probe::amd
