// Runs short programs without blocking the event loop. The agent reaps all of its children in one
// place, so it cannot wait for a program on another thread. Use the runner on the event loop.
#pragma once

#include <deque>
#include <map>

#include "base/system/file.h"
#include "net/coroutine.h"
#include "net/event_loop.h"

namespace gpuward::agent {

class ProgramRunner {
 public:
  /// Receives a program's stdout, or why the program failed.
  using Done = std::function<void(Result<std::string>)>;

  explicit ProgramRunner(net::EventLoop& loop);

  /// For `co_await`: runs the program with `input` as its stdin, and returns its stdout. The first
  /// argument is the program's path. A program that takes over 30 seconds is killed.
  net::AwaitCallback<Result<std::string>> Run(std::vector<std::string> arguments,
                                              std::string input = {});

  /// Runs a command of Slurm, TORQUE or PBS Pro, whose first argument is the program's bare name.
  void RunSchedulerCommand(const std::vector<std::string>& command, Done done);

  bool IsBusy() const { return !running_.empty(); }

  /// Call it for each child process that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status);

 private:
  struct Program {
    std::string name;  // Messages use it.
    std::vector<std::string> arguments;
    std::string input;
    Done done;
    Fd output = {};
    Fd errors = {};
    std::chrono::nanoseconds deadline{};
  };

  static Result<pid_t> Start(Program& program);
  static Result<std::string> OutcomeOf(const Program& program, int wait_status);
  void StartWaiting();
  void KillOverdue();

  std::deque<Program> waiting_;
  std::map<pid_t, Program> running_;
  net::Timer kill_timer_;
};

}  // namespace gpuward::agent
