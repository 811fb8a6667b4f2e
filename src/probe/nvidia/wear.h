// Reads how worn an NVIDIA GPU's memory is: its errors by location, its spares and pending repairs,
// and the InfoROM that records them. Only the GPU's own thread may use this class.
#pragma once

#include <optional>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

class MemoryWear {
 public:
  /// Validating the InfoROM reads the whole flash memory, which is slow and holds up the driver.
  static constexpr std::chrono::hours kValidationPeriod{1};

  /// The first validation comes `turn` + 1 minutes after the first round, so that the GPUs of a
  /// node can take turns.
  MemoryWear(const NvmlLibrary& nvml, Device device, int turn)
      : nvml_(nvml), device_(device), first_delay_(turn + 1) {}

  /// `readings` must already say whether ECC is on, its totals, and how busy the GPU is.
  void Read(const RoundPlan& round, std::chrono::nanoseconds now, Readings& readings);

 private:
  void ReadErrorCounts(RoundPlan round, Readings& readings);
  void ReadSram(Readings& readings, bool ecc_is_off) const;
  void ReadRepairs(Readings& readings) const;
  Reading ReadInforom(std::chrono::nanoseconds now, bool is_idle);

  const NvmlLibrary& nvml_;
  Device device_;
  std::chrono::minutes first_delay_;
  double uncorrected_ = 0;  ///< The last known volatile total of uncorrected errors.
  std::optional<std::chrono::nanoseconds> validates_at_;
  Reading validated_as_corrupt_ = Absent(Missing::kNotSupported);
};

}  // namespace gpuward::probe::nvidia
