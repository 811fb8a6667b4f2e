#include "cli/commands/run/process_tree.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/text/strings.h"
#include "base/time/clock.h"
#include "host/procfs.h"
#include "host/sysfs.h"

namespace gpuward::cli {
namespace {

constexpr std::int64_t kMaxPidsPerPoll = 500;
constexpr int kMaxDepth = 256;
constexpr std::chrono::minutes kRetention{2};

/// The kernel assigns PIDs in ascending order, and /proc/loadavg ends with the latest one.
std::int64_t NewestPid() {
  const std::string text = ReadAttribute("/proc/loadavg");
  return ParseInteger(text.substr(text.rfind(' ') + 1)).value_or(0);
}

std::optional<ProcessStat> StatOf(std::int64_t pid) {
  return ReadProcessStat(fmt::format("/proc/{}", pid));
}

}  // namespace

ProcessTree::ProcessTree() : newest_pid_(NewestPid()) {}

void ProcessTree::Poll() {
  const std::int64_t before = std::exchange(newest_pid_, NewestPid());
  if (before == newest_pid_) return;
  const std::int64_t first =
      std::max(newest_pid_ < before ? 1 : before + 1, newest_pid_ - kMaxPidsPerPoll);
  for (std::int64_t pid = first; pid <= newest_pid_; ++pid)
    AddIfDescendant(static_cast<std::uint32_t>(pid));
  std::erase_if(descendants_, [now = SinceBoot()](const auto& entry) {
    return now - entry.second.seen_at > kRetention;
  });
}

bool ProcessTree::Contains(const Process& process) {
  if (!descendants_.contains(process.pid) && !AddIfDescendant(process.pid)) return false;
  Descendant& descendant = descendants_.at(process.pid);
  descendant.seen_at = SinceBoot();
  if (process.started_at.count() == 0 || process.started_at == descendant.started_at) return true;
  return AddIfDescendant(process.pid) && process.started_at == descendant.started_at;
}

bool ProcessTree::AddIfDescendant(std::uint32_t pid) {
  const std::optional<ProcessStat> own = StatOf(pid);
  std::optional<ProcessStat> stat = own;
  for (int depth = 0; stat && depth < kMaxDepth; ++depth, stat = StatOf(stat->parent)) {
    if (stat->parent != getpid()) continue;
    descendants_[pid] = {own->started_at, SinceBoot()};
    return true;
  }
  return false;
}

bool IsAncestor(std::int64_t pid) {
  std::optional<ProcessStat> stat = StatOf(getpid());
  for (int depth = 0; stat && depth < kMaxDepth; ++depth, stat = StatOf(stat->parent)) {
    if (stat->parent == pid) return true;
  }
  return false;
}

char ReadProcessState(std::int64_t pid) {
  // The state follows the name, which is in parentheses and may have more of them in it.
  const std::string stat = ReadAttribute(fmt::format("/proc/{}/stat", pid));
  const std::size_t name_end = stat.rfind(") ");
  return name_end == std::string::npos ? '\0' : stat[name_end + 2];
}

}  // namespace gpuward::cli
