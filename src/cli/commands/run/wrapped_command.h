// Runs a command so that whoever started gpuward cannot tell that gpuward stands between.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::cli {

class Child {
 public:
  /// It has this process's descriptors, process group and dispositions. Call it before starting any
  /// thread. The error's status is the shell's: 127 if there is no such program, else 126.
  static Result<Child> Start(const std::vector<std::string>& command);

  /// Passes on each signal that was sent to this process alone, and gives the wait status.
  int Wait();

 private:
  Child() = default;

  bool ReachedChildToo(int signal) const;

  pid_t pid_ = 0;
  sigset_t mask_before_{};
  Fd witness_;
};

/// Ends this process as the child ended, if that was by a signal. Otherwise gives its status.
ExitStatus EndLike(int wait_status);

}  // namespace gpuward::cli
