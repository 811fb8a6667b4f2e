// amdgpu's `gpu_metrics`: the firmware's table of sensors, in one of many layouts.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/reading.h"

namespace gpuward::probe::amd {

/// In gpuward's units. What a layout lacks, or marks with all ones, is not supported.
struct GpuMetrics {
  /// How busy a partition is, where each has this many dies.
  Reading UtilizationOf(int partition, int dies) const;

  int format = 0;
  int revision = 0;
  Readings readings = Readings();
  Reading link_read_bytes = Absent(Missing::kNotSupported);
  Reading link_written_bytes = Absent(Missing::kNotSupported);
  /// Counts that rise while a limit holds the clocks down. MI300 has these in place of flags.
  Readings throttle_counts = Readings();
  std::vector<Reading> busy_dies = {};
  bool dies_by_partition = false;  ///< Then each partition has eight places in `busy_dies`.
};

/// None if the version is unknown: revisions move fields, so nothing can be guessed.
std::optional<GpuMetrics> ParseGpuMetrics(std::string_view bytes);

}  // namespace gpuward::probe::amd
