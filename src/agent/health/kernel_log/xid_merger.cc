#include "agent/health/kernel_log/xid_merger.h"

#include <algorithm>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// A probe that hangs in a call reports its Xids only after the call returns.
constexpr auto kMaxReportDelay = 30s;
constexpr std::size_t kMaxXids = 2048;

bool IsProbe(int source) { return source > 0; }

}  // namespace

bool XidMerger::IsNew(const std::string& uuid, int code, int source, std::chrono::nanoseconds at) {
  for (MergedXid& earlier : xids_) {
    if (earlier.is_closed_to_probes && IsProbe(source)) continue;
    if (earlier.code == code && abs(at - earlier.at) < kMaxReportDelay && earlier.uuid == uuid &&
        std::ranges::count(earlier.sources, source) == 0) {
      earlier.sources.push_back(source);
      return false;
    }
  }
  if (xids_.size() == kMaxXids) xids_.pop_front();
  xids_.push_back({uuid, code, at, {source}});
  return true;
}

void XidMerger::NoteReset(const std::string& uuid) {
  for (MergedXid& xid : xids_) {
    if (xid.uuid == uuid) xid.is_closed_to_probes = std::ranges::any_of(xid.sources, IsProbe);
  }
}

std::size_t XidMerger::RecentCount(const std::string& uuid, int code,
                                   std::chrono::nanoseconds at) const {
  return std::ranges::count_if(xids_, [&](const MergedXid& earlier) {
    return earlier.code == code && at - earlier.at < 1min && earlier.uuid == uuid;
  });
}

}  // namespace gpuward::agent
