// Gives the drivers' bare PIDs their names and users.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/worker.h"
#include "model/gpu.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class ProcessTable {
 public:
  /// User names come from a thread of their own, as a directory service can take any time. That
  /// thread calls `on_names` when it has found one.
  ProcessTable(std::string proc_root, const std::string& sysroot, net::Task on_names);

  void Fill(std::vector<Gpu>& gpus, std::chrono::nanoseconds now);

  /// Whether the last `Fill` left a user name to come.
  bool AwaitsNames() const { return awaits_names_; }

 private:
  struct Entry {
    std::chrono::nanoseconds read_at;
    std::string name = {};
    std::optional<std::uint32_t> uid = {};
  };
  struct Users;

  Entry Read(std::uint32_t pid, std::chrono::nanoseconds now) const;
  std::string UserOf(std::uint32_t uid);

  std::string proc_root_;
  bool pids_may_be_foreign_;
  net::Task on_names_;
  std::map<std::uint32_t, Entry> entries_;
  std::shared_ptr<Users> users_;
  bool awaits_names_ = false;
  Worker lookups_;
};

}  // namespace gpuward::agent
