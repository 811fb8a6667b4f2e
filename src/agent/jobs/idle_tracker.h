// Follows when each process last worked on its device, and since when it has been idle. People end
// processes because they are idle, so a process counts as idle only for as long as every round has
// shown that. The tracker does no I/O and reads no clock.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "model/device_ref.h"
#include "model/node.h"

namespace gpuward::agent {

/// Whether the device has a utilization reading, and its latest readings show no work.
bool IsKnownIdle(DeviceRef device);

class IdleTracker {
 public:
  /// Fills in `idle_since` and `worked_at` of every process. Call it once for each snapshot.
  void Annotate(Node& node);

 private:
  using Time = std::chrono::nanoseconds;

  struct ProcessState {
    std::optional<Time> idle_since = {};
    std::optional<Time> worked_at = {};
    bool was_working = false;  // In the previous round.
  };

  struct DeviceState {
    Time read_at{};
    /// When a process's own utilization last showed work.
    std::optional<Time> explained_at;
    /// When the device did work that no process's own utilization has shown yet.
    std::optional<Time> unexplained_at;
    std::map<std::pair<std::uint32_t, Time>, ProcessState> processes;  // By PID and start time.
  };

  /// `processes` are those of the device. `max_gap` is the longest normal time between two rounds.
  static void Advance(DeviceState& state, DeviceRef device, std::span<Process* const> processes,
                      Time max_gap);

  std::map<std::string, DeviceState> devices_;  // The devices that have processes, by UUID.
};

}  // namespace gpuward::agent
