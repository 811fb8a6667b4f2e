// Polls the kernel log, and passes Xids from the log and from the probes to the health monitor in
// the right order. All methods run on the event loop.
#pragma once

#include <optional>
#include <string>

#include "agent/health/kernel_log.h"
#include "agent/health/monitor.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class KernelLogWatcher {
 public:
  /// With `read_backlog`, Xids from before the log was opened count too. An agent that stores
  /// nothing must skip them, or else it would again raise findings that an operator has cleared.
  /// `on_xid` is called after each Xid that the monitor has received.
  KernelLogWatcher(net::EventLoop& loop, std::string path, bool read_backlog,
                   HealthMonitor& monitor, net::Task on_xid);

  /// Disabling the watcher closes the log.
  void SetEnabled(bool enabled);

  /// Opens the log once the node has a GPU that reports Xids. If the log cannot be opened, it
  /// records the reason in the node.
  void Collect(Node& node);

  void OnProbeXid(Xid xid, int probe);

 private:
  void Poll();

  std::string path_;
  bool read_backlog_;
  HealthMonitor& monitor_;
  net::Task on_xid_;
  bool enabled_ = false;
  std::optional<Result<KernelLog>> log_;  // It is empty until an attempt to open the log.
  net::Timer poll_timer_;
};

}  // namespace gpuward::agent
