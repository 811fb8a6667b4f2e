// Finds the rank that a launcher has given each process of a distributed job. The rank is read from
// the process's environment, of which nothing else is kept. Use each reader from one thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/system/worker.h"

namespace gpuward {

/// Knows the variables of torchrun, Open MPI, PMI and Slurm. `environment` is the text of
/// /proc/PID/environ.
std::optional<int> RankIn(std::string_view environment);

class RankReader {
 public:
  /// The start time of each process, by PID.
  using Processes = std::map<std::uint32_t, std::chrono::nanoseconds>;

  explicit RankReader(std::string proc_root) : proc_root_(std::move(proc_root)) {}

  /// Returns the ranks that are known so far, by PID, and looks up the new processes in the
  /// background. Reading an environment waits for the process's memory lock, which a stuck process
  /// may hold for ever.
  std::map<std::uint32_t, int> RanksOf(const Processes& processes);

 private:
  struct Lookup;

  std::string proc_root_;
  std::map<std::pair<std::uint32_t, std::chrono::nanoseconds>, std::shared_ptr<Lookup>> lookups_;
  std::unique_ptr<Worker> worker_;  // It exists only while a lookup is unfinished.
};

}  // namespace gpuward
