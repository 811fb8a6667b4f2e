// What quick looks at a GPU find between two rounds. For use on that GPU's thread.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/gpu.h"

namespace gpuward::probe {

class FastSamples {
 public:
  /// Of each GPU or partition, between two rounds. Past that, those with the least memory go.
  static constexpr std::size_t kMaxMemorySamples = 16;

  /// Starts a look. `now` is the time since boot.
  void Begin(std::chrono::nanoseconds now) { now_ = now; }

  void RecordUtilization(const Reading& ratio);

  /// Listing processes costs far more than asking for the memory, so `list` is called only if that
  /// has changed, or if the GPU has no such figure. Tells whether it had changed.
  bool RecordMemory(const std::string& partition_uuid, const Reading& used,
                  const std::function<std::vector<Process>()>& list);

  /// The PIDs that were first listed since this was last called.
  std::vector<int> TakeNewPids() { return std::exchange(new_pids_, {}); }

  /// Whether the memory in use has changed since the last round.
  bool HasMemoryChanged() const { return !memory_samples_.empty(); }

  /// Puts the findings into a sample that has just been read, and starts afresh from it.
  void MoveInto(Sample& sample);

 private:
  std::chrono::nanoseconds now_{};
  std::map<std::string, double> last_bytes_;  // By partition.
  std::vector<MemorySample> memory_samples_;
  std::set<std::uint32_t> known_pids_;
  std::vector<int> new_pids_;
  std::chrono::nanoseconds round_at_{};
  std::chrono::nanoseconds busy_until_{};  // The time that `busy_seconds_` has reached.
  double busy_seconds_ = 0;
};

}  // namespace gpuward::probe
