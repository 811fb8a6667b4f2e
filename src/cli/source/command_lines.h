// Reads the command lines of this machine's processes from /proc, with the caller's own rights. A
// command line can hold secrets, so only the commands that show one may use this, never the agent.
#pragma once

#include <sys/types.h>

#include <map>
#include <span>
#include <string>
#include <utility>

#include "cli/render/process_command.h"

namespace gpuward::cli {

/// The kernel makes a reader of a command line wait for the process's memory lock, which a stuck
/// process may hold for ever. On older kernels not even SIGKILL ends that wait, so a waiting thread
/// would keep this program from exiting. Each read therefore runs in a child process.
///
/// Use each instance from one thread.
class CommandLineReader {
 public:
  /// `proc_root` is the setting of that name. It is tried before /proc, unless it is empty.
  explicit CommandLineReader(std::string proc_root) : proc_root_(std::move(proc_root)) {}

  /// Returns an entry for each process. It blocks for up to a second for each 64 processes.
  /// `same_pids` says whether the agent that listed them is in this program's PID namespace.
  CommandLines Read(std::span<const Process* const> processes, bool same_pids);

 private:
  std::string proc_root_;
  std::map<ProcessKey, pid_t> stuck_children_;  // They have been killed, but not yet reaped.
};

}  // namespace gpuward::cli
