// Reads whether an NVIDIA GPU has joined its fabric of NVSwitches, and how healthy that fabric is.
// Only the GPU's own thread may use this class.
#pragma once

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

class Fabric {
 public:
  Fabric(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  /// Sets the metrics of the fabric, and the clique and the cluster that the GPU has joined.
  void Read(const RoundPlan& round, Sample& sample);

 private:
  /// Returns the answer to one version of the request, widened to the newest struct.
  NvmlResult<FabricInfo> Ask(unsigned version) const;

  const NvmlLibrary& nvml_;
  Device device_;
  unsigned version_ = 3;  ///< The newest version of the struct that the driver has not refused.
};

}  // namespace gpuward::probe::nvidia
