// A GPU's MIG instances, which can come and go at any time.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "probe/nvidia/activity.h"
#include "probe/nvidia/processes.h"

namespace gpuward::probe::nvidia {

class MigInstances {
 public:
  MigInstances(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  /// Sets the sample's partitions. If there are any, it sets the processes too, through the
  /// instances' own handles: asking the GPU's handle would need root.
  void Read(const RoundPlan& round, bool has_gpm, std::chrono::nanoseconds now, Sample& sample);

  void TakeFastSample(const RoundPlan& round, FastSamples& fast_samples);

 private:
  struct Instance {
    Partition partition;
    Device handle = {};
    ProcessLists processes = {};
  };

  std::vector<Instance*> Enumerate(bool enabled);
  std::optional<Partition> Describe(Device handle, const std::string& uuid) const;

  const NvmlLibrary& nvml_;
  Device device_;
  std::map<std::string, Instance> instances_;
  std::map<int, Gpm> activity_;  // By GPU instance: its compute instances share the counters.
};

}  // namespace gpuward::probe::nvidia
