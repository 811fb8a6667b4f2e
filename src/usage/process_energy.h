// A cumulative energy counter for each process, which the agent publishes and its clients read. A
// counter stays correct for a client that misses snapshots or may not see other users' processes.
// Use each object from one thread.
#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "usage/meter.h"

namespace gpuward {

/// Maintains the counters in the agent.
class ProcessEnergyCounters {
 public:
  /// How long a counter is kept after its process exits, so that clients can read its final value.
  static constexpr std::chrono::seconds kRetentionAfterExit{30};
  static constexpr std::size_t kMaxExitedPerGpu = 256;

  /// Adds the intervals' energy shares to the counters, and sets each GPU's `process_energy`.
  void Update(Node& node, std::span<const DeviceInterval> intervals);

 private:
  struct Counter {
    ProcessEnergy count;
    std::chrono::nanoseconds added_at{};  // The time of the last round that added to the count.
  };
  /// The key is the partition's UUID, the PID and the process's start time.
  using Counters =
      std::map<std::tuple<std::string, std::uint32_t, std::chrono::nanoseconds>, Counter>;

  static void DropExited(Counters& counters, std::chrono::nanoseconds read_at);

  std::map<std::string, Counters> gpus_;
};

/// Turns the published counters back into energy shares, in a client such as `gpuward run`.
class ProcessEnergyReader {
 public:
  /// Adds a share to the interval for each attributed process whose counter has risen since the
  /// device's previous interval. A new `agent_pid` means that the counters have restarted from
  /// zero.
  void AddShares(DeviceInterval& device, const Attribution& attribution, int agent_pid);

 private:
  struct PreviousCounts {
    int agent_pid = 0;
    std::map<std::pair<std::uint32_t, std::chrono::nanoseconds>, double> joules;
  };

  std::map<std::string, PreviousCounts> devices_;
};

}  // namespace gpuward
