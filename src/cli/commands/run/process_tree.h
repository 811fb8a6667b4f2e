// Which processes descend from this one.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include "model/gpu.h"

namespace gpuward::cli {

class ProcessTree {
 public:
  ProcessTree();

  /// Looks at the processes that have started since the last call. A snapshot can list one that has
  /// ended by then, and whose ancestry can no longer be asked for.
  void Poll();

  bool Contains(const Process& process);

 private:
  struct Member {
    std::chrono::nanoseconds started_at;
    std::chrono::nanoseconds seen_at;
  };

  bool Admit(std::uint32_t pid);

  std::int64_t newest_pid_;
  std::map<std::uint32_t, Member> members_;
};

}  // namespace gpuward::cli
