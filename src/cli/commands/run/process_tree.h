// Tracks which processes descend from this one. Use each instance from one thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include "model/gpu.h"

namespace gpuward::cli {

class ProcessTree {
 public:
  ProcessTree();

  /// Records the descendants that have started since the last call. Call it often: a snapshot can
  /// list a process that has already ended, and whose ancestry can then no longer be read.
  void Poll();

  bool Contains(const Process& process);

 private:
  struct Descendant {
    std::chrono::nanoseconds started_at;
    std::chrono::nanoseconds seen_at;
  };

  bool AddIfDescendant(std::uint32_t pid);

  std::int64_t newest_pid_;
  std::map<std::uint32_t, Descendant> descendants_;
};

/// Whether this process descends from the process that has this PID.
bool IsAncestor(std::int64_t pid);

/// Returns the state that `ps` shows, such as 'T' for stopped or 'Z' for a zombie. Returns 0 if the
/// process is gone or hidden.
char ReadProcessState(std::int64_t pid);

}  // namespace gpuward::cli
