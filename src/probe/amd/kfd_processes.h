// Lists ROCm's processes, which work through /dev/kfd and show no engine time in fdinfo. The probe
// never opens /dev/kfd, because the kernel lists every process that opens it as a GPU process.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace gpuward::probe::amd {

/// Tracks each process's memory on each node of KFD, AMD's compute driver. Such a node is a GPU or
/// a partition. A probe has one instance, which is thread-safe.
///
/// A process has a file for every node that it may use, and most of the files hold 0. For example,
/// 64 processes on 64 partitions have 4,096 files. So the files that show memory are read in every
/// round, and only a few of the other files are read in each round.
class KfdProcesses {
 public:
  struct ProcessMemory {
    int pid;  ///< The PID is in the host's namespace.
    double memory_bytes;
  };

  explicit KfdProcesses(const std::string& sysroot)
      : directory_(sysroot + "/sys/class/kfd/kfd/proc") {}

  /// Returns the processes that hold memory on a node. `now` is the time since boot.
  std::vector<ProcessMemory> On(std::uint64_t node_id, std::chrono::nanoseconds now);

  /// Immediately reads the node's files whose last value was 0, without waiting for their turn.
  void Sweep(std::uint64_t node_id);

 private:
  struct MemoryFile {
    int pid;
    int node_id;
    double bytes = 0;
  };
  struct ProcessFiles {
    std::vector<MemoryFile> files;
    // The kernel creates the files one by one, so the list is complete only when two listings
    // agree.
    bool complete = false;
  };
  /// A set of files of which a few are read in each round, in rotation.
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
  // These files belong to processes that hold no memory yet, which are the most likely to allocate.
  Queue starting_{64, {}};
  Queue established_{12, {}};
  std::chrono::nanoseconds next_refresh_{};
};

}  // namespace gpuward::probe::amd
