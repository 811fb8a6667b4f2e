// Reads an amdgpu card's sensors. Only the GPU's own thread may use this class.
//
// If both a file of its own in sysfs and the firmware's table (`gpu_metrics`) have a value, the
// file is preferred, because the kernel has already converted every chip's value to the same unit
// there. From MI300 on, the table is preferred. Its units are documented, and one read of it saves
// a firmware query for each file.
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

  /// Updates `readings`, and returns the firmware's table. If the table could not be read, each of
  /// its values holds the reason.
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
