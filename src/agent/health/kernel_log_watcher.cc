#include "agent/health/kernel_log_watcher.h"

#include <algorithm>

namespace gpuward::agent {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{250};

}  // namespace

KernelLogWatcher::KernelLogWatcher(net::EventLoop& loop, std::string path, bool read_backlog,
                                   HealthMonitor& monitor, net::Task on_xid)
    : path_(std::move(path)),
      read_backlog_(read_backlog),
      monitor_(monitor),
      on_xid_(std::move(on_xid)),
      poll_timer_(loop, [this] { Poll(); }) {}

void KernelLogWatcher::SetEnabled(bool enabled) {
  enabled_ = enabled;
  if (!enabled) log_.reset();
}

void KernelLogWatcher::Collect(Node& node) {
  const auto reports_xids = [](const Gpu& gpu) { return TraitsOf(gpu.vendor).reports_xids; };
  if (enabled_ && !log_ && std::ranges::any_of(node.gpus, reports_xids)) {
    log_ = KernelLog::Open(path_);
    if (*log_ && !read_backlog_) (*log_)->Read();
    Poll();
  }
  if (log_ && !*log_) node.agent.kernel_log_error = log_->error().message;
}

void KernelLogWatcher::OnProbeXid(Xid xid, int probe) {
  Poll();  // The monitor keeps the first report of an Xid, and the log's report has more detail.
  monitor_.OnXid(std::move(xid), probe);
  on_xid_();
}

void KernelLogWatcher::Poll() {
  if (!log_ || !*log_) return;
  for (LoggedXid& logged : (*log_)->Read()) {
    if (!monitor_.AdvanceKernelSequence(logged.sequence)) continue;
    monitor_.OnXid(std::move(logged.xid),
                   logged.restated ? XidMerger::kKernelRestatement : XidMerger::kKernelLog);
    on_xid_();
  }
  poll_timer_.After(kPollPeriod);
}

}  // namespace gpuward::agent
