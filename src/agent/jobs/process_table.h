// Gives the drivers' bare PIDs their names, users and owners.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "agent/jobs/user_names.h"
#include "model/gpu.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class ProcessTable {
 public:
  /// Another thread calls `on_names` when it has found a user's name.
  ProcessTable(std::string proc_root, const std::string& sysroot, std::string logs,
               net::Task on_names);

  void Fill(std::vector<Gpu>& gpus, std::chrono::nanoseconds now);

  /// Looks up a process now, in case it has ended by the time of the `Fill` that lists it.
  void Meet(std::uint32_t pid, std::chrono::nanoseconds now);

  /// Empty while it is being looked up.
  std::string UserOf(std::uint32_t uid);

  /// Whether the last `Fill` left a user name to come.
  bool AwaitsNames() const { return awaits_names_; }

 private:
  struct Entry {
    std::chrono::nanoseconds read_at;
    std::chrono::nanoseconds started_at{};
    std::string name = {};
    std::optional<std::uint32_t> uid = {};
    std::vector<Owner> owners = {};
  };
  using Entries = std::map<std::uint32_t, Entry>;

  /// `listed_at` is when the driver gave the PID.
  void Fill(Process& process, Entries& earlier, std::chrono::nanoseconds listed_at,
            std::chrono::nanoseconds now);
  Entry Refresh(std::uint32_t pid, Entries::node_type known, std::chrono::nanoseconds now) const;

  std::string proc_root_;
  std::string logs_;
  bool pids_may_be_foreign_;
  Entries entries_;
  Entries met_;
  UserNames users_;
  bool awaits_names_ = false;
};

}  // namespace gpuward::agent
