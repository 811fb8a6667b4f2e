// ROCm's processes, which work through /dev/kfd and show no engine time in fdinfo. /dev/kfd itself
// is never opened: whoever does that is listed as a GPU process.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace gpuward::probe::amd {

/// One for each probe, shared by its GPUs' threads.
///
/// A process has a file for every node that it may use, mostly holding 0: 4,096 files for 64
/// processes on 64 partitions. Those in use are read each round, and the others take turns.
class KfdProcesses {
 public:
  struct ProcessMemory {
    int pid;  ///< The host's.
    double memory_bytes;
  };

  explicit KfdProcesses(const std::string& sysroot)
      : directory_(sysroot + "/sys/class/kfd/kfd/proc") {}

  /// The processes that hold memory on a node. `now` is the time since boot.
  std::vector<ProcessMemory> On(std::uint64_t node_id, std::chrono::nanoseconds now);

  /// Reads at once what every process holds on the node.
  void Sweep(std::uint64_t node_id);

 private:
  struct MemoryFile {
    int pid;
    int node_id;
    double bytes = 0;
  };
  struct ProcessFiles {
    std::vector<MemoryFile> files;
    bool complete = false;  // Its files are made one by one, so only a second look can tell.
  };
  /// Accounts that are read in turn.
  struct Queue {
    std::size_t reads_per_round;
    std::vector<MemoryFile*> files;
    std::size_t next = 0;
  };

  void Refresh();
  void ListMemoryFiles(int pid, ProcessFiles& process) const;
  void Read(MemoryFile& file) const;
  void ReadNextFiles(Queue& queue) const;

  const std::string directory_;
  std::mutex mutex_;
  std::map<int, ProcessFiles> by_pid_;
  std::map<std::uint64_t, std::vector<ProcessMemory>> by_node_;
  Queue starting_{64, {}};  // Of processes that hold nothing yet, and are the likeliest to.
  Queue established_{12, {}};
  std::chrono::nanoseconds next_refresh_{};
};

}  // namespace gpuward::probe::amd
