// The one way to refer to a device, which is a whole GPU or one of its partitions.
#pragma once

#include <string>

#include "model/gpu.h"

namespace gpuward {

/// Points into a `Gpu`, and is valid for as long as that `Gpu` is unchanged.
struct DeviceRef {
  const std::string& Uuid() const { return partition ? partition->uuid : gpu->identity.uuid; }
  /// Returns an empty string for a whole GPU.
  std::string PartitionUuid() const { return partition ? partition->uuid : ""; }
  const Readings& CurrentReadings() const {
    return partition ? partition->readings : gpu->sample.readings;
  }
  /// Whether the device is a whole GPU that has been divided into partitions.
  bool IsPartitioned() const { return partition == nullptr && !gpu->sample.partitions.empty(); }

  bool operator==(const DeviceRef&) const = default;

  const Gpu* gpu = nullptr;
  const Partition* partition = nullptr;  ///< Null for a whole GPU.
};

}  // namespace gpuward
