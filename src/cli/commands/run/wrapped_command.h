// Runs the command of `gpuward run` transparently: the caller sees the same signals and exit status
// as if it had started the command directly.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::cli {

class WrappedCommand {
 public:
  /// The command inherits this process's descriptors, process group and signal dispositions. Call
  /// this before starting any thread. As in a shell, the error's exit status is 127 if there is no
  /// such program, and otherwise 126. `before_exec` runs in the command's process.
  static Result<WrappedCommand> Start(const std::vector<std::string>& command,
                                      const std::function<void()>& before_exec);

  pid_t Pid() const { return pid_; }

  /// Forwards each signal that was sent only to this process, until the command ends. Returns the
  /// wait status.
  int Wait();

 private:
  WrappedCommand() = default;

  bool CommandAlsoReceived(int signal) const;

  pid_t pid_ = 0;
  sigset_t mask_before_{};
  Fd witness_;  // A socket to the process that tells whether a signal reached the whole group.
};

/// Changes the name and the command line that `ps` and `pkill` see.
void RenameThisProcess(const char* name);

/// If a signal killed the command, this raises the same signal. Otherwise it returns the command's
/// exit status.
ExitStatus ExitLikeCommand(int wait_status);

}  // namespace gpuward::cli
