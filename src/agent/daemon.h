// Telling whoever started the agent that it is up: systemd, or the shell that gave --background.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::agent {

class Starter {
 public:
  /// Takes systemd's variable out of the environment, so that probes do not inherit it.
  Starter();

  /// Forks. The parent waits for `Ready` or for the child's failure, and is given the status to
  /// exit with. The child is given nothing, and carries on. Call it before any thread or lock
  /// exists.
  Result<std::optional<ExitStatus>> Detach();

  /// `greeting` is what the parent prints, if there is one.
  void Ready(const std::string& greeting);
  void Stopping() const;

 private:
  void Notify(std::string_view state) const;

  std::string notify_socket_;
  Fd parent_;
};

}  // namespace gpuward::agent
