// Lists a node's processes, and says how old and how idle each of them is. The functions do no I/O
// and read no clock. Each `now` is the time of the process's snapshot.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward {

/// Points into a `Node`. A process that uses several devices has one of these for each.
struct ProcessOnGpu {
  const Gpu* gpu;
  const Process* process;
};

/// Returns nothing if the agent cannot see the process in /proc.
std::optional<std::chrono::nanoseconds> AgeOf(const Process& process, std::chrono::nanoseconds now);

/// How long a process has done no work on its device.
struct IdleTime {
  bool IsWorking() const { return duration.count() == 0 && !is_lower_bound; }

  std::chrono::nanoseconds duration{};
  /// The agent did not see the process stop working, so it may have been idle for longer.
  bool is_lower_bound = false;

  bool operator==(const IdleTime&) const = default;
};

/// Returns nothing if the readings do not show whether the process is working. The time is counted
/// only up to the GPU's last reading.
std::optional<IdleTime> IdleTimeOf(ProcessOnGpu entry);

/// A process must pass every test that is set.
struct ProcessFilter {
  std::optional<std::uint32_t> uid = {};
  std::optional<std::string> user = {};
  std::optional<std::chrono::nanoseconds> idle_for = {};
};

struct ProcessSelection {
  std::vector<ProcessOnGpu> matching;
  /// The processes that fail no test, but of which too little is known to pass them all.
  std::vector<ProcessOnGpu> undecided;
};

/// Both lists are in the order of the GPUs.
ProcessSelection SelectProcesses(const Node& node, const ProcessFilter& filter);

/// Whether the GPU has readings, and has or seems to have processes that the snapshot leaves out.
bool HasHiddenProcesses(const Node& node, const Gpu& gpu);

/// Whether the GPU has hidden processes, or has no readings and so may have any.
inline bool MayHaveUnlistedProcesses(const Node& node, const Gpu& gpu) {
  return !IsUp(gpu) || HasHiddenProcesses(node, gpu);
}

/// Which of the processes' details a reader may see.
struct VisibleDetails {
  bool users;  ///< The users' names and IDs.
  bool names;  ///< The processes' names.
};

/// Removes the other details, and everything about processes that only accounting needs.
void KeepForProcessList(Node& node, VisibleDetails visible);

}  // namespace gpuward
