// Remembers each GPU's processes, because a GPU that stops answering no longer lists them. Their
// jobs may well be running still. Use it from one thread.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward::agent {

class LastSeenProcesses {
 public:
  explicit LastSeenProcesses(std::string proc_root) : proc_root_(std::move(proc_root)) {}

  /// Call it in each round.
  void Observe(const Node& node);

  /// Returns the PID of a process that was on the GPU at its last answer, and has not exited.
  std::optional<std::uint32_t> FindRunning(const Gpu& gpu) const;

 private:
  struct Seen {
    std::uint32_t pid;
    std::chrono::nanoseconds started_at;
  };

  std::string proc_root_;
  std::map<std::string, std::vector<Seen>> by_uuid_;
};

}  // namespace gpuward::agent
