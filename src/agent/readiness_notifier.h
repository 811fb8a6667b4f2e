// Tells whoever started the agent that the agent is ready. The starter is either systemd, or the
// parent process that `--background` leaves waiting.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::agent {

class ReadinessNotifier {
 public:
  /// Removes systemd's NOTIFY_SOCKET from the environment, so that probes do not inherit it.
  ReadinessNotifier();

  /// Forks. In the parent, it waits until the child calls `Ready` or fails, and returns the status
  /// to exit with. In the child, it returns no status. Call it before any thread or lock exists.
  Result<std::optional<ExitStatus>> Detach();

  /// Reports that the agent is ready. If a parent is waiting, it prints `greeting` and exits.
  void Ready(const std::string& greeting);
  void Stopping() const;

 private:
  void Notify(std::string_view state) const;

  std::string notify_socket_;
  Fd parent_;
};

}  // namespace gpuward::agent
