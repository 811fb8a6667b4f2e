// Finds the processes that have a DRM device open, from the links in /proc/PID/fd. That enters no
// driver, but it is slow: a look at every descriptor of 10,000 processes takes a second or two.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace gpuward::probe::drm {

struct DrmDescriptor {
  int pid = 0;
  int fd = 0;
  int minor = 0;
  bool in_session_manager = false;   ///< Of a session manager, which opens devices for others.
  bool process_has_kfd = false;  ///< Its process has /dev/kfd open too.

  bool operator==(const DrmDescriptor&) const = default;
};

/// How much of the host's processes a search has seen.
enum class ScanCoverage {
  kAll,
  kUnfinished,
  kDenied,      ///< Some belong to other users.
  kNamespaced,  ///< Those of one container, or of one user where /proc hides the rest.
  kNothing,
};

struct ScanResult {
  std::vector<DrmDescriptor> descriptors;
  ScanCoverage coverage = ScanCoverage::kAll;
};

/// Of a directory of descriptors. From Linux 6.2 on its size is their number, and before that 0.
struct FdDirectoryStamp {
  std::int64_t size = 0;
  std::int64_t changed_at = 0;

  bool operator==(const FdDirectoryStamp&) const = default;
};

struct ProcessScan {
  std::vector<DrmDescriptor> descriptors;
  bool denied = false;
  FdDirectoryStamp stamp;
  int links = 0;  ///< That were read.
};

/// A probe, of any agent, is taken to have none.
ProcessScan ScanProcess(const std::string& proc_root, int pid);

/// Whether this /proc numbers processes as the caller's own PID namespace does.
bool HasOurPids(const std::string& proc_root);

/// Whether the descriptor still leads to that device.
bool IsOpen(const std::string& proc_root, const DrmDescriptor& descriptor);

/// One for each probe, shared by its GPUs' threads.
///
/// After a first look at every process, it looks at new ones every few seconds. They may open a GPU
/// at any time, but mostly do so early, so they are looked at again after pauses that double for a
/// minute or two. All others take turns, within a small budget for each second, and are mostly
/// passed over if they have as many descriptors as before.
class DescriptorScanner {
 public:
  explicit DescriptorScanner(std::string proc_root);

  const std::string& ProcRoot() const { return proc_root_; }

  /// Does the work that is due, and gives all that is known. `now` is the time since boot.
  ScanResult Scan(std::chrono::nanoseconds now);

  /// For a process one of whose descriptors has closed.
  void Recheck(int pid, std::chrono::nanoseconds now);

  /// All that the searches have cost, in links read or what takes as long.
  std::int64_t Cost() const { return cost_; }

 private:
  using Duration = std::chrono::nanoseconds;

  struct Rescan {
    Duration due;
    Duration delay;
  };

  struct LastScan {
    FdDirectoryStamp stamp;
    bool denied = false;
  };

  void List(Duration now);
  bool ListOnlyNewest(int newest, Duration now);
  void AddProcess(int pid, Duration now);
  void ScanNewProcesses(Duration now);
  void ContinueSweep(Duration now);
  // Each gives its cost.
  int ScanIfChanged(int pid);
  int ScanOne(int pid);
  ScanCoverage Coverage() const;

  const std::string proc_root_;
  const bool namespaced_;
  const bool has_our_pids_;

  std::mutex mutex_;
  std::map<int, LastScan> processes_;
  std::deque<int> unscanned_;
  std::map<int, Rescan> rescans_;
  std::map<int, std::vector<DrmDescriptor>> descriptors_by_pid_;
  int denied_ = 0;
  bool in_first_scan_ = true;
  int newest_ = 0;
  int sweep_position_ = 0;
  int sweeps_ = 0;
  double priority_budget_ = 0;
  double sweep_budget_ = 0;
  std::int64_t cost_ = 0;
  std::optional<Duration> scanned_at_;
  Duration next_listing_{};
  Duration next_full_listing_{};
  Duration next_sweep_{};
};

}  // namespace gpuward::probe::drm
