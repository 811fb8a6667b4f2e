// Finds the descendants of processes. It reads a process's parent only once, so an update costs
// little more than a listing of /proc. Use each instance from one thread.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace gpuward {

class ProcessParents {
 public:
  explicit ProcessParents(std::string proc_root) : proc_root_(std::move(proc_root)) {}

  /// Learns of the processes that have started or ended since the last call.
  void Update();

  /// Returns the `roots` that exist and all their descendants, in ascending order.
  std::vector<std::uint32_t> FamilyOf(std::span<const std::uint32_t> roots) const;

 private:
  std::string proc_root_;
  std::map<std::uint32_t, std::uint32_t> parents_;  // The key is the child.
};

}  // namespace gpuward
