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

constexpr std::int64_t kMaxInPoll = 500;
constexpr int kDeepest = 256;
constexpr std::chrono::minutes kTimeToRemember{2};

/// PIDs are given out in turn, and the last word of this file is the latest.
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
      std::max(newest_pid_ < before ? 1 : before + 1, newest_pid_ - kMaxInPoll);
  for (std::int64_t pid = first; pid <= newest_pid_; ++pid) Admit(static_cast<std::uint32_t>(pid));
  std::erase_if(members_, [now = SinceBoot()](const auto& entry) {
    return now - entry.second.seen_at > kTimeToRemember;
  });
}

bool ProcessTree::Contains(const Process& process) {
  if (!members_.contains(process.pid) && !Admit(process.pid)) return false;
  Member& member = members_.at(process.pid);
  member.seen_at = SinceBoot();
  if (process.started_at.count() == 0 || process.started_at == member.started_at) return true;
  return Admit(process.pid) && process.started_at == member.started_at;
}

bool ProcessTree::Admit(std::uint32_t pid) {
  const std::optional<ProcessStat> own = StatOf(pid);
  std::optional<ProcessStat> stat = own;
  for (int depth = 0; stat && depth < kDeepest; ++depth, stat = StatOf(stat->parent)) {
    if (stat->parent != getpid()) continue;
    members_[pid] = {own->started_at, SinceBoot()};
    return true;
  }
  return false;
}

}  // namespace gpuward::cli
