#include "agent/program_runner.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "batch/slurm/drain.h"

namespace gpuward::agent {
namespace {

constexpr std::chrono::seconds kTimeout{30};
constexpr std::chrono::seconds kCheckInterval{1};
constexpr std::size_t kMaxRunning = 4;
constexpr std::size_t kMaxErrorBytes = 200;
constexpr int kNotFoundStatus = 127;

std::string SchedulerSearchPath() {
  std::string path;
  const std::string inherited = GetEnvironmentVariable("PATH").value_or("");
  for (const std::string_view directory : Split(inherited, ':')) {
    if (directory.starts_with('/')) path += fmt::format("{}:", directory);
  }
  return fmt::format("{}{}:/opt/pbs/bin", path, batch::kSlurmDirectories);
}

}  // namespace

ProgramRunner::ProgramRunner(net::EventLoop& loop) : kill_timer_(loop, [this] { KillOverdue(); }) {}

net::AwaitCallback<Result<std::string>> ProgramRunner::Run(std::vector<std::string> arguments,
                                                           std::string input) {
  return net::AwaitCallback<Result<std::string>>(
      [this, arguments = std::move(arguments), input = std::move(input)](auto done) {
        waiting_.push_back({arguments.front(), arguments, input, std::move(done)});
        StartWaiting();
      });
}

// The child looks for the program, because a scheduler is often on a network file system that may
// hang.
void ProgramRunner::RunSchedulerCommand(const std::vector<std::string>& command, Done done) {
  std::vector<std::string> arguments{"/usr/bin/env", "PATH=" + SchedulerSearchPath()};
  arguments.insert(arguments.end(), command.begin(), command.end());
  waiting_.push_back({command.front(), std::move(arguments), "", std::move(done)});
  StartWaiting();
}

// The streams are files and not pipes, so that a program which neglects them cannot block anyone.
Result<pid_t> ProgramRunner::Start(Program& program) {
  const Fd input(memfd_create("stdin", MFD_CLOEXEC));
  program.output = Fd(memfd_create("stdout", MFD_CLOEXEC));
  program.errors = Fd(memfd_create("stderr", MFD_CLOEXEC));
  if (!input || !program.output || !program.errors)
    return FailWithErrno("cannot start {}", program.name);
  TRY(WriteAll(input.Get(), program.input));
  lseek(input.Get(), 0, SEEK_SET);
  program.deadline = SinceBoot() + kTimeout;
  return Spawn({.arguments = program.arguments,
                .input = input.Get(),
                .output = program.output.Get(),
                .errors = program.errors.Get(),
                .dies_with_parent = true});
}

void ProgramRunner::StartWaiting() {
  while (running_.size() < kMaxRunning && !waiting_.empty()) {
    Program program = std::move(waiting_.front());
    waiting_.pop_front();
    const Result<pid_t> pid = Start(program);
    if (!pid) {
      program.done(Failure(pid.error()));
      continue;
    }
    if (running_.empty()) kill_timer_.After(kCheckInterval);
    running_.emplace(*pid, std::move(program));
  }
}

void ProgramRunner::KillOverdue() {
  for (const auto& [pid, program] : running_) {
    if (SinceBoot() > program.deadline) kill(-pid, SIGKILL);
  }
  if (!running_.empty()) kill_timer_.After(kCheckInterval);
}

Result<std::string> ProgramRunner::OutcomeOf(const Program& program, int wait_status) {
  if (wait_status == 0) return ReadCapturedOutput(program.output);
  if (SinceBoot() > program.deadline)
    return Fail(fmt::format("{} did not finish within {} s", program.name, kTimeout.count()));
  const bool was_searched_for = program.name != program.arguments.front();
  if (was_searched_for && WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == kNotFoundStatus)
    return Fail("cannot run " + program.name, "add the scheduler's directory to the agent's PATH");
  const std::string errors = ReadCapturedOutput(program.errors).value_or("");
  const std::string_view text = Trim(errors);
  if (text.empty()) return Fail(fmt::format("{} {}", program.name, DescribeExit(wait_status)));
  const std::string_view last_line = text.substr(text.rfind('\n') + 1);
  return Fail(fmt::format("{} failed: {}", program.name,
                          Printable(TruncateToBytes(last_line, kMaxErrorBytes))));
}

void ProgramRunner::OnChildExit(pid_t pid, int wait_status) {
  const auto ended = running_.extract(pid);
  if (!ended) return;
  ended.mapped().done(OutcomeOf(ended.mapped(), wait_status));
  StartWaiting();
}

}  // namespace gpuward::agent
