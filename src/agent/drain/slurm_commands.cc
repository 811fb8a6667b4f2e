#include "agent/drain/slurm_commands.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "batch/slurm/drain.h"

namespace gpuward::agent {
namespace {

// Slurm's commands give up by themselves well before this, unless a site has raised their timeout.
constexpr std::chrono::seconds kTimeout{60};
constexpr int kNotFoundStatus = 127;

std::string SearchPath() {
  std::string path;
  const std::string inherited = GetEnvironmentVariable("PATH").value_or("");
  for (const std::string_view directory : Split(inherited, ':')) {
    if (directory.starts_with('/')) path += fmt::format("{}:", directory);
  }
  return path.append(batch::kSlurmDirectories);
}

}  // namespace

SlurmCommands::SlurmCommands(net::EventLoop& loop)
    : kill_timer_(loop, [this] {
        if (!IsRunning()) return;
        timed_out_ = true;
        kill(-pid_, SIGKILL);
      }) {}

void SlurmCommands::Run(const std::vector<std::string>& command, Done done) {
  const Result<pid_t> started = Start(command);
  if (!started) {
    done(Failure(started.error()));
    return;
  }
  pid_ = *started;
  program_ = command.front();
  timed_out_ = false;
  done_ = std::move(done);
  kill_timer_.After(kTimeout);
}

// The child looks for the program, because Slurm is often on a network file system that may hang.
Result<pid_t> SlurmCommands::Start(const std::vector<std::string>& command) {
  output_ = Fd(memfd_create("stdout", MFD_CLOEXEC));
  errors_ = Fd(memfd_create("stderr", MFD_CLOEXEC));
  if (!output_ || !errors_) return FailWithErrno("cannot start {}", command.front());
  std::vector<std::string> arguments{"/usr/bin/env", "PATH=" + SearchPath()};
  arguments.insert(arguments.end(), command.begin(), command.end());
  return Spawn({.arguments = std::move(arguments),
                .output = output_.Get(),
                .errors = errors_.Get(),
                .dies_with_parent = true});
}

void SlurmCommands::OnChildExit(pid_t pid, int wait_status) {
  if (pid != pid_) return;
  Result<std::string> outcome = OutcomeOf(wait_status);
  pid_ = 0;
  output_ = {};
  errors_ = {};
  std::exchange(done_, {})(std::move(outcome));
}

Result<std::string> SlurmCommands::OutcomeOf(int wait_status) const {
  if (wait_status == 0) return ReadCapturedOutput(output_);
  if (timed_out_)
    return Fail(fmt::format("{} did not answer within {} s", program_, kTimeout.count()));
  if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == kNotFoundStatus)
    return Fail("cannot run " + program_, "add Slurm's directory to the agent's PATH");
  const std::string errors = ReadCapturedOutput(errors_).value_or("");
  const std::string_view text = Trim(errors);
  if (text.empty()) return Fail(fmt::format("{} {}", program_, DescribeExit(wait_status)));
  return Fail(fmt::format("{} failed: {}", program_, text.substr(text.rfind('\n') + 1)));
}

}  // namespace gpuward::agent
