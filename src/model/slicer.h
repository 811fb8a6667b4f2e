// Turns a run of snapshots into slices of time.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/usage.h"

namespace gpuward {

/// Below this utilization a GPU counts as idle.
inline constexpr double kIdleBelow = 0.01;

/// Under MIG the same share of time comes from GPM, by another name.
Reading UtilizationIn(const Readings& readings);

/// A partition's share of its GPU's compute. Energy is divided among only those that exist.
double SizeOf(const Gpu& gpu, const Partition& partition);

/// A slice with what it is of. It refers to the node that it was cut from.
struct DeviceSlice {
  const std::string& Uuid() const { return partition ? partition->uuid : gpu.identity.uuid; }
  const Readings& LastReadings() const {
    return partition ? partition->readings : gpu.sample.readings;
  }

  const Gpu& gpu;
  const Partition* partition;  ///< Null for the whole GPU.
  Slice slice;

  /// The processes that were on it at a moment, with the memory that each then held.
  struct Moment {
    WallTime at;
    std::vector<Process> processes = {};
  };
  /// From the round before, through the glimpses, to this round.
  std::vector<Moment> moments;
};

class Slicer {
 public:
  /// A slice for each GPU that has been read again, and for each of its partitions. Time in which a
  /// GPU gave no readings gets none.
  std::vector<DeviceSlice> Take(const Node& node);

 private:
  struct Earlier {
    std::chrono::nanoseconds read_at;
    Reading energy;
    std::vector<Process> processes;
  };

  std::map<std::string, Earlier> earlier_;  // By UUID.
};

}  // namespace gpuward
