// A running count of energy for each process, which the agent publishes and its clients read. Being
// a count, it is right for a client that misses snapshots or may not see other users' processes.
#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "usage/meter.h"

namespace gpuward {

/// The agent's side.
class ProcessEnergyCounters {
 public:
  /// A process that has left keeps its count for this long, so that its clients see the last of it.
  static constexpr std::chrono::seconds kTimeToKeep{30};
  static constexpr std::size_t kMaxKept = 256;  ///< Of those, on each GPU.

  /// Adds the slices' shares, and gives each GPU of the node its counts.
  void Take(Node& node, std::span<const DeviceInterval> intervals);

 private:
  struct Counter {
    ProcessEnergy count;
    std::chrono::nanoseconds added_at{};  // When the GPU was read.
  };
  /// By the partition's UUID, the PID and the process's start.
  using Counters =
      std::map<std::tuple<std::string, std::uint32_t, std::chrono::nanoseconds>, Counter>;

  static void DropDeparted(Counters& counters, std::chrono::nanoseconds read_at);

  std::map<std::string, Counters> gpus_;
};

/// A client's side.
class ProcessEnergyReader {
 public:
  /// Gives the slice a share for each of `attribution`'s processes whose count has risen since the
  /// device's slice before. `agent_pid` tells when the counts have started again.
  void Fill(DeviceInterval& device, const Attribution& attribution, int agent_pid);

 private:
  struct Device {
    int agent_pid = 0;
    std::map<std::pair<std::uint32_t, std::chrono::nanoseconds>, double> joules;
  };

  std::map<std::string, Device> devices_;
};

}  // namespace gpuward
