// Reads an NVIDIA GPU's properties and supported clocks. What never changes is read once, and a
// setting is read every minute if the GPU has it. Only the GPU's own thread may use a reader.
#pragma once

#include <bitset>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

class PropertyReader {
 public:
  PropertyReader(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  /// `details` must hold the previous round's values.
  void Read(const RoundPlan& round, NvidiaDetails& details);

  /// Makes the next round that reads the slowest values read everything again.
  void Forget() {
    settled_.reset();
    has_clocks_ = false;
  }

 private:
  const NvmlLibrary& nvml_;
  Device device_;
  std::bitset<kEnumNames<Property>.size()> settled_;  ///< The properties that need no more reads.
  bool has_clocks_ = false;
};

}  // namespace gpuward::probe::nvidia
