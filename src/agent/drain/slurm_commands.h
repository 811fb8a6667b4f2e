// Runs Slurm's commands as child processes, one at a time, without waiting for them. All methods
// run on the event loop.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/system/file.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class SlurmCommands {
 public:
  /// Receives a command's output, or why the command failed.
  using Done = std::function<void(Result<std::string>)>;

  explicit SlurmCommands(net::EventLoop& loop);

  bool IsRunning() const { return pid_ != 0; }
  /// Call this only while no command is running. A command that takes too long is killed.
  void Run(const std::vector<std::string>& command, Done done);
  void OnChildExit(pid_t pid, int wait_status);

 private:
  Result<pid_t> Start(const std::vector<std::string>& command);
  Result<std::string> OutcomeOf(int wait_status) const;

  pid_t pid_ = 0;
  std::string program_;
  Fd output_;
  Fd errors_;
  bool timed_out_ = false;
  Done done_;
  net::Timer kill_timer_;
};

}  // namespace gpuward::agent
