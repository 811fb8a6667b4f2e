#include "probe/drm/descriptor_scanner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/file.h"
#include "base/time/clock.h"
#include "host/sysfs.h"

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

// The unit of costs and budgets is one read of a link, which takes 3 to 6 microseconds.
constexpr int kCostOfDirectory = 4;
constexpr int kCostOfStat = 2;
constexpr double kFirstScanBudget = 50'000;
constexpr double kPriorityBudgetPerSecond = 2000;
constexpr double kSweepBudgetPerSecond = 200;
constexpr double kMaxSavedSeconds = 30;  // Unused budget accumulates for at most this long.

constexpr auto kSameRound = 50ms;
constexpr auto kListingPeriod = 2s;
// Listing takes a microsecond or two for each process.
constexpr auto kListingPeriodPerProcess = 500us;
constexpr auto kFullListingPeriod = 60s;
constexpr auto kMinSweepPeriod = 5s;
constexpr int kSweepsPerFullScan = 8;
constexpr auto kFirstRescanDelay = 2s;
constexpr auto kMaxRescanDelay = 64s;

/// A container can have a device under another name, so the device number is preferred to the name.
std::optional<int> MinorOf(int directory, const char* link, std::string_view target) {
  if (!target.contains("/dev/dri/")) return std::nullopt;
  struct stat node{};
  if (fstatat(directory, link, &node, 0) == 0 && S_ISCHR(node.st_mode))
    return static_cast<int>(minor(node.st_rdev));
  const std::string_view name = target.substr(target.rfind('/') + 1);
  const std::optional<int> render = NumberAfter("renderD", name);
  return render ? render : NumberAfter("card", name);
}

FdDirectoryStamp ReadFileStamp(int directory, const char* path) {
  struct stat status{};
  if (fstatat(directory, path, &status, AT_EMPTY_PATH) != 0) return {};
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

bool IsSessionManager(std::string_view name) {
  return name == "systemd" || name == "systemd-logind" || name.starts_with("elogind") ||
         name == "seatd";
}

/// Returns the last PID that the kernel has assigned, or 0 if it is unknown.
int NewestPid(const std::string& proc_root) {
  const std::string load = ReadAttribute(proc_root + "/loadavg");
  return NumberAfter("", load.substr(load.rfind(' ') + 1)).value_or(0);
}

/// Rejects threads, which also have a directory in /proc although they are not listed there.
bool IsProcess(const std::string& proc_root, int pid) {
  return ReadAttribute(fmt::format("{}/{}/status", proc_root, pid))
      .contains(fmt::format("\nTgid:\t{}\n", pid));
}

}  // namespace

ProcessScan ScanProcess(const std::string& proc_root, int pid) {
  const std::string process = fmt::format("{}/{}", proc_root, pid);
  const std::string links = process + "/fd";
  const Fd directory(open(links.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  ProcessScan found{.descriptors = {}, .stamp = ReadFileStamp(directory.Get(), "")};
  bool kfd = false;
  const int error = ForEachEntry(links, [&](std::string_view entry) {
    if (found.denied) return;
    ++found.links;
    const std::string link(entry);
    std::array<char, 512> buffer;
    const ssize_t size = readlinkat(directory.Get(), link.c_str(), buffer.data(), buffer.size());
    found.denied = size < 0 && errno == EACCES;
    const std::string_view target(buffer.data(), std::max<ssize_t>(size, 0));
    kfd = kfd || target.ends_with("/dev/kfd");
    if (const auto minor = MinorOf(directory.Get(), link.c_str(), target)) {
      found.descriptors.push_back({pid, NumberAfter("", entry).value_or(0), *minor});
    }
  });
  // A process that exits during the scan also causes EACCES. Init is often protected even from
  // root, and does no work on a GPU.
  found.denied = (found.denied || error == EACCES) && pid != 1 && Exists(process);
  const std::string name = found.descriptors.empty() ? "" : ReadAttribute(process + "/comm");
  if (name == "gpuward-probe") found.descriptors.clear();
  const bool session_manager = IsSessionManager(name);
  for (DrmDescriptor& descriptor : found.descriptors) {
    descriptor.in_session_manager = session_manager;
    descriptor.process_has_kfd = kfd;
  }
  return found;
}

bool HasOurPids(const std::string& proc_root) {
  return NumberAfter("", LinkTarget(proc_root + "/self")).value_or(getpid()) == getpid();
}

bool IsOpen(const std::string& proc_root, const DrmDescriptor& descriptor) {
  const std::string link = fmt::format("{}/{}/fd/{}", proc_root, descriptor.pid, descriptor.fd);
  return MinorOf(AT_FDCWD, link.c_str(), LinkTarget(link)) == descriptor.minor;
}

// Only the host's own PID namespace has the kernel's threads.
DescriptorScanner::DescriptorScanner(std::string proc_root)
    : proc_root_(std::move(proc_root)),
      namespaced_(Exists(proc_root_ + "/self") &&
                  ReadAttribute(proc_root_ + "/2/comm") != "kthreadd"),
      has_our_pids_(HasOurPids(proc_root_)) {}

ScanResult DescriptorScanner::Scan(Duration now) {
  const std::scoped_lock lock(mutex_);
  if (!scanned_at_ || now - *scanned_at_ >= kSameRound) {
    const double seconds = Seconds(now - scanned_at_.value_or(now));
    scanned_at_ = now;
    priority_budget_ = std::min(priority_budget_ + seconds * kPriorityBudgetPerSecond,
                                kMaxSavedSeconds * kPriorityBudgetPerSecond);
    sweep_budget_ = std::min(sweep_budget_ + seconds * kSweepBudgetPerSecond,
                             kMaxSavedSeconds * kSweepBudgetPerSecond);
    if (now >= next_listing_) List(now);
    ScanNewProcesses(now);
    if (!in_first_scan_) ContinueSweep(now);
  }
  ScanResult scan{.descriptors = {}, .coverage = Coverage()};
  scan.descriptors.reserve(2 * descriptors_by_pid_.size());
  for (const auto& [pid, descriptors] : descriptors_by_pid_) {
    scan.descriptors.insert(scan.descriptors.end(), descriptors.begin(), descriptors.end());
  }
  return scan;
}

void DescriptorScanner::Recheck(int pid, Duration now) {
  const std::scoped_lock lock(mutex_);
  priority_budget_ -= ScanOne(pid);
  rescans_[pid] = {now + kFirstRescanDelay, kFirstRescanDelay};
}

void DescriptorScanner::List(Duration now) {
  const int newest = has_our_pids_ ? NewestPid(proc_root_) : 0;
  next_listing_ = now + kListingPeriod - kSameRound;
  if (ListOnlyNewest(newest, now)) return;

  const std::vector<int> pids = NumberedEntries(proc_root_, "");
  for (const int pid : pids) {
    if (!processes_.contains(pid)) AddProcess(pid, now);
  }
  const auto ended = [&](int pid) { return !std::ranges::binary_search(pids, pid); };
  std::erase_if(unscanned_, ended);
  std::erase_if(processes_, [&](const auto& entry) { return ended(entry.first); });
  std::erase_if(rescans_, [&](const auto& entry) { return ended(entry.first); });
  std::erase_if(descriptors_by_pid_, [&](const auto& entry) { return ended(entry.first); });
  denied_ = static_cast<int>(
      std::ranges::count_if(processes_, [](const auto& entry) { return entry.second.denied; }));
  newest_ = newest;
  next_listing_ =
      std::max<Duration>(next_listing_, now + kListingPeriodPerProcess * std::ssize(pids));
  next_full_listing_ = now + kFullListingPeriod;
}

// The kernel assigns PIDs in order, so trying the few new PIDs can be cheaper than listing /proc.
bool DescriptorScanner::ListOnlyNewest(int newest, Duration now) {
  constexpr int kListedForOneTried = 20;
  if (newest_ == 0 || newest < newest_ || now >= next_full_listing_ ||
      newest - newest_ > std::ssize(processes_) / kListedForOneTried) {
    return false;
  }
  while (newest_ < newest) {
    if (IsProcess(proc_root_, ++newest_)) AddProcess(newest_, now);
  }
  return true;
}

void DescriptorScanner::AddProcess(int pid, Duration now) {
  processes_.try_emplace(pid);
  unscanned_.push_back(pid);
  // The processes in the first listing are of unknown age, so they are not rescanned as new
  // processes.
  if (next_full_listing_ != Duration())
    rescans_[pid] = {now + kFirstRescanDelay, kFirstRescanDelay};
}

void DescriptorScanner::ScanNewProcesses(Duration now) {
  if (in_first_scan_) priority_budget_ = kFirstScanBudget;
  for (; !unscanned_.empty() && priority_budget_ > 0; unscanned_.pop_front())
    priority_budget_ -= ScanOne(unscanned_.front());
  if (in_first_scan_ && unscanned_.empty()) {
    in_first_scan_ = false;
    next_sweep_ = now + kMinSweepPeriod;
  }
  for (auto next = rescans_.begin(); next != rescans_.end() && priority_budget_ > 0;) {
    const auto entry = next++;
    auto& [pid, rescan] = *entry;
    if (now + kSameRound < rescan.due) continue;
    priority_budget_ -= descriptors_by_pid_.contains(pid) ? ScanIfChanged(pid) : ScanOne(pid);
    if (rescan.delay >= kMaxRescanDelay && !descriptors_by_pid_.contains(pid)) {
      rescans_.erase(entry);
    } else {
      rescan.delay = std::min<Duration>(2 * rescan.delay, kMaxRescanDelay);
      rescan.due = now + rescan.delay;
    }
  }
}

void DescriptorScanner::ContinueSweep(Duration now) {
  while (sweep_budget_ > 0) {
    if (sweep_position_ == 0) {
      if (now + kSameRound < next_sweep_) return;
      next_sweep_ = now + kMinSweepPeriod;
      ++sweeps_;
    }
    const auto next = processes_.upper_bound(sweep_position_);
    sweep_position_ = next == processes_.end() ? 0 : next->first;
    if (sweep_position_ == 0) continue;
    const bool full_scan = (sweep_position_ + sweeps_) % kSweepsPerFullScan == 0;
    sweep_budget_ -= full_scan ? ScanOne(sweep_position_) : ScanIfChanged(sweep_position_);
  }
}

int DescriptorScanner::ScanIfChanged(int pid) {
  const LastScan& last_scan = processes_[pid];
  const std::string links = fmt::format("{}/{}/fd", proc_root_, pid);
  if (!last_scan.denied &&
      (last_scan.stamp.size == 0 || ReadFileStamp(AT_FDCWD, links.c_str()) != last_scan.stamp))
    return ScanOne(pid);
  cost_ += kCostOfStat;
  return kCostOfStat;
}

int DescriptorScanner::ScanOne(int pid) {
  ProcessScan found = ScanProcess(proc_root_, pid);
  if (found.descriptors.empty()) {
    descriptors_by_pid_.erase(pid);
  } else {
    descriptors_by_pid_[pid] = std::move(found.descriptors);
    rescans_.try_emplace(pid, Rescan{*scanned_at_ + kFirstRescanDelay, kFirstRescanDelay});
  }
  LastScan& last_scan = processes_[pid];
  denied_ += static_cast<int>(found.denied) - static_cast<int>(last_scan.denied);
  last_scan = {found.stamp, found.denied};
  cost_ += kCostOfDirectory + found.links;
  return kCostOfDirectory + found.links;
}

ScanCoverage DescriptorScanner::Coverage() const {
  if (in_first_scan_) return ScanCoverage::kUnfinished;
  if (namespaced_) return ScanCoverage::kNamespaced;
  if (processes_.empty()) return ScanCoverage::kNothing;
  return denied_ == 0 ? ScanCoverage::kAll : ScanCoverage::kDenied;
}

}  // namespace gpuward::probe::drm
