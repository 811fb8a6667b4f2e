// Finds the processes that have a DRM device open, from the links in /proc/PID/fd. Reading the
// links enters no driver, but it is slow: scanning every descriptor of 10,000 processes takes a
// second or two.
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

/// A process's open file descriptor for a DRM device.
struct DrmDescriptor {
  int pid = 0;
  int fd = 0;
  int minor = 0;
  /// The process is a session manager, which opens devices for other processes.
  bool in_session_manager = false;
  bool process_has_kfd = false;  ///< The process also has /dev/kfd open.

  bool operator==(const DrmDescriptor&) const = default;
};

/// How many of the host's processes a scan could see.
enum class ScanCoverage {
  kAll,
  /// The first scan has not finished.
  kUnfinished,
  kDenied,  ///< Some processes belong to other users, and cannot be read.
  /// The scan sees only one container's processes, or one user's if /proc hides the rest.
  kNamespaced,
  /// The scan found no process at all.
  kNothing,
};

/// The DRM descriptors that are known, and how complete that list is.
struct ScanResult {
  std::vector<DrmDescriptor> descriptors;
  ScanCoverage coverage = ScanCoverage::kAll;
};

/// The size and modification time of /proc/PID/fd, which show cheaply whether it has changed. From
/// Linux 6.2 on, the size is the number of descriptors. Before that, the size is 0.
struct FdDirectoryStamp {
  std::int64_t size = 0;
  std::int64_t changed_at = 0;

  bool operator==(const FdDirectoryStamp&) const = default;
};

/// The result of reading all descriptors of one process.
struct ProcessScan {
  std::vector<DrmDescriptor> descriptors;
  bool denied = false;
  FdDirectoryStamp stamp;
  int links = 0;  ///< The number of links that were read.
};

/// Scans one process. The descriptors of any gpuward-probe are ignored.
ProcessScan ScanProcess(const std::string& proc_root, int pid);

/// Whether this /proc numbers processes as the caller's own PID namespace does.
bool HasOurPids(const std::string& proc_root);

/// Whether the descriptor still refers to the same device.
bool IsOpen(const std::string& proc_root, const DrmDescriptor& descriptor);

/// Keeps the list of DRM descriptors current at a limited cost. A probe has one scanner, which is
/// thread-safe.
///
/// After a first scan of every process, the scanner checks for new processes every few seconds. A
/// process may open a GPU at any time, but most do so early, so a new process is scanned again
/// after delays that double for a minute or two. A slow sweep covers all other processes, within a
/// small budget for each second. The sweep usually skips a process whose number of descriptors is
/// unchanged.
class DescriptorScanner {
 public:
  explicit DescriptorScanner(std::string proc_root);

  const std::string& ProcRoot() const { return proc_root_; }

  /// Does the scanning that is due, and returns all known descriptors. `now` is the time since
  /// boot.
  ScanResult Scan(std::chrono::nanoseconds now);

  /// Scans a process again immediately. Call it when one of the process's descriptors has closed.
  void Recheck(int pid, std::chrono::nanoseconds now);

  /// Returns the total cost of all scans. The unit is the time to read one link.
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
  // These two functions return their cost.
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
