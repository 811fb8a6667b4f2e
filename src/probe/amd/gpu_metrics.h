// Parses amdgpu's `gpu_metrics` file, which is the firmware's table of sensors in one of many
// layouts.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/reading.h"

namespace gpuward::probe::amd {

/// The table's values, in gpuward's units. A value is "not supported" if the layout lacks it, or if
/// all of its bits are set.
struct GpuMetrics {
  /// Returns a partition's utilization. `dies` is the number of dies in each partition.
  Reading UtilizationOf(int partition, int dies) const;

  int format = 0;
  int revision = 0;
  Readings readings = Readings();
  Reading link_read_bytes = Absent(Missing::kNotSupported);
  Reading link_written_bytes = Absent(Missing::kNotSupported);
  /// These counters rise while a limit lowers the clocks. MI300 has them in place of flags.
  Readings throttle_counts = Readings();
  std::vector<Reading> busy_dies = {};
  bool dies_by_partition = false;  ///< If true, each partition has eight entries in `busy_dies`.
};

/// Parses the table, or returns nothing if its version is unknown. Each revision moves fields, so a
/// layout cannot be guessed.
std::optional<GpuMetrics> ParseGpuMetrics(std::string_view bytes);

}  // namespace gpuward::probe::amd
