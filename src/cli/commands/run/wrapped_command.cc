#include "cli/commands/run/wrapped_command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/system/process.h"
#include "base/text/strings.h"

namespace gpuward::cli {
namespace {

sigset_t HandledSignals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT})
    sigaddset(&set, number);
  return set;
}

// A signal does not say whether it was sent to one process or, as by a terminal or a scheduler, to
// the whole group. This witness process is in the same group, and reports whether it received the
// signal too. The command must not get a signal twice, because many programs treat a second SIGINT
// as "quit without saving".
[[noreturn]] void RunSignalWitness(int socket) {
  // The witness changes its name. Otherwise `pkill gpuward` would reach it too, and would look like
  // a signal to the group.
  RenameThisProcess("witness");
  dup2(socket, 0);
  CloseDescriptorsFrom(1);
  for (char number = 0; read(0, &number, 1) == 1;) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    const timespec timeout{.tv_sec = 0, .tv_nsec = 20'000'000};
    const char got = sigtimedwait(&one, nullptr, &timeout) == number ? 1 : 0;
    send(0, &got, 1, MSG_NOSIGNAL);
  }
  _exit(0);
}

Fd StartSignalWitness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  const Fd theirs(ends[1]);
  if (fork() == 0) RunSignalWitness(theirs.Get());
  const timeval timeout{.tv_sec = 1, .tv_usec = 0};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  return Fd(ends[0]);
}

}  // namespace

Result<WrappedCommand> WrappedCommand::Start(const std::vector<std::string>& command,
                                             const std::function<void()>& before_exec) {
  WrappedCommand child;
  const sigset_t handled = HandledSignals();
  sigprocmask(SIG_BLOCK, &handled, &child.mask_before_);
  const auto on_child_exit = signal(SIGCHLD, SIG_DFL);
  // The command's orphans then remain descendants of this process.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  child.witness_ = StartSignalWitness();

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return FailWithErrno("cannot start {}", Quoted(command.front()));
  const Fd from_child(ends[0]);
  Fd to_parent(ends[1]);
  child.pid_ = fork();
  if (child.pid_ < 0) return FailWithErrno("cannot start {}", Quoted(command.front()));
  if (child.pid_ == 0) {
    before_exec();
    signal(SIGCHLD, on_child_exit);
    sigprocmask(SIG_SETMASK, &child.mask_before_, nullptr);
    std::ignore = WriteAll(to_parent.Get(), std::to_string(Execute(command).error().system_code));
    _exit(1);
  }
  to_parent = {};
  const auto code = ParseInteger(ReadAll(from_child.Get(), 16, "").value_or(""));
  if (!code) return child;
  Failure failure =
      FailWithSystemCode(static_cast<int>(*code), "cannot run " + Quoted(command.front()));
  failure.error().exit_status = static_cast<ExitStatus>(code == ENOENT ? 127 : 126);
  return failure;
}

int WrappedCommand::Wait() {
  const sigset_t handled = HandledSignals();
  for (;;) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != pid_) continue;
      // Discard pending signals, which were meant for the command and must not prevent the report.
      for (const timespec none{}; sigtimedwait(&handled, nullptr, &none) > 0;) {
      }
      pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
      return status;
    }
    const int number = sigwaitinfo(&handled, nullptr);
    if (number > 0 && number != SIGCHLD && !CommandAlsoReceived(number)) kill(pid_, number);
  }
}

bool WrappedCommand::CommandAlsoReceived(int signal) const {
  char byte = static_cast<char>(signal);
  return send(witness_.Get(), &byte, 1, MSG_NOSIGNAL) == 1 &&
         recv(witness_.Get(), &byte, 1, 0) == 1 && byte == 1 && getpgid(pid_) == getpgrp();
}

void RenameThisProcess(const char* name) {
  prctl(PR_SET_NAME, name);
  const std::size_t size = ReadFile("/proc/self/cmdline", std::size_t{8} << 20).value_or("").size();
  std::fill_n(program_invocation_name, size, '\0');
  std::string_view(name).copy(program_invocation_name, std::max<std::size_t>(size, 1) - 1);
}

ExitStatus ExitLikeCommand(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return static_cast<ExitStatus>(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  raise(number);
  // This is reached only as PID 1, which cannot kill itself with a signal.
  return static_cast<ExitStatus>(128 + number);
}

}  // namespace gpuward::cli
