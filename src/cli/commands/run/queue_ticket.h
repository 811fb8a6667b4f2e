// One caller's place in the queue for GPUs. Each of its entries is the name of an abstract socket,
// so the queue needs no file and no agent, and forgets a caller that dies. The queue only decides
// the order. What keeps two callers off one device is `GpuHold`.
#pragma once

#include <string>
#include <vector>

#include "base/system/file.h"
#include "cli/commands/run/queue_rule.h"

namespace gpuward::cli {

class QueueTicket {
 public:
  /// Takes the last place in the queue whose names start with `prefix`, and publishes nothing yet.
  explicit QueueTicket(std::string prefix);

  /// Tells later callers to let this one choose and start first. Then gives earlier callers the
  /// same time, unless they make no progress for some seconds.
  Result<> BeginTurn();

  /// Ends the turn, and keeps later callers off the devices that have these keys.
  Result<> WaitFor(const std::vector<std::string>& devices);

  /// Returns the entries of the earlier callers, except those that Ctrl-Z or SIGSTOP has stopped.
  Result<std::vector<QueueEntry>> ReadEarlierEntries() const;

  const QueueEntry& Place() const { return place_; }

 private:
  Result<Fd> Publish(const std::string& device) const;

  std::string prefix_;
  QueueEntry place_;
  Fd turn_;
  std::vector<std::pair<std::string, Fd>> entries_;
};

}  // namespace gpuward::cli
