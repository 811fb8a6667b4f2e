// Looks up the name, the user, the owners and the CPU use of each PID that a driver lists, and
// caches what it reads from /proc. Call all methods on the event loop.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "agent/jobs/cpu_rate.h"
#include "agent/jobs/user_names.h"
#include "model/gpu.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class ProcessTable {
 public:
  /// `logs` is the host's /var/log. `on_names` is called on another thread when a user's name has
  /// been found.
  ProcessTable(std::string proc_root, const std::string& sysroot, std::string logs,
               net::Task on_names);

  /// Fills in the details of every process of the GPUs. `now` is the time since boot.
  void Fill(std::vector<Gpu>& gpus, std::chrono::nanoseconds now);

  /// Looks up a new process at once, because the process may exit before the next `Fill`.
  void Prefetch(std::uint32_t pid, std::chrono::nanoseconds now);

  /// Returns the user's name, or an empty string while the name is being looked up.
  std::string UserOf(std::uint32_t uid);

  /// Returns whether the last `Fill` lacked a user's name that is still being looked up.
  bool AwaitsNames() const { return awaits_names_; }

 private:
  struct Entry {
    std::chrono::nanoseconds read_at;
    std::chrono::nanoseconds started_at{};
    std::string name = {};
    std::optional<std::uint32_t> uid = {};
    std::vector<Owner> owners = {};
    CpuRate cpu = {};
  };
  using Entries = std::map<std::uint32_t, Entry>;

  /// `listed_at` is when the driver listed the PID.
  void Fill(Process& process, Entries& earlier, std::chrono::nanoseconds listed_at,
            std::chrono::nanoseconds now);
  Entry Refresh(std::uint32_t pid, Entries::node_type known, std::chrono::nanoseconds now) const;

  std::string proc_root_;
  std::string logs_;
  bool pids_may_be_foreign_;
  Entries entries_;
  Entries prefetched_;
  UserNames users_;
  bool awaits_names_ = false;
};

}  // namespace gpuward::agent
