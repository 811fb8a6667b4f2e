#include "base/system/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/system/file.h"
#include "base/system/signal_blocker.h"
#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr std::size_t kLargestOutput = std::size_t{1} << 20;

std::vector<char*> Argv(const std::vector<std::string>& arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  return argv;
}

[[noreturn]] void BecomeChild(const Launch& launch, int null, char* const* argv) {
  setsid();
  if (launch.ends_with_us) prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Copies first: a descriptor may sit on the number that another is about to take.
  std::array<int, 4> wanted{launch.input < 0 ? null : launch.input,
                            launch.output < 0 ? null : launch.output, launch.errors,
                            launch.channel};
  for (int& fd : wanted) fd = fcntl(fd, F_DUPFD, kChannelFd + 1);
  close(kChannelFd);
  for (int target = 0; const int fd : wanted) dup2(fd, target++);
  CloseDescriptorsFrom(kChannelFd + 1);

  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execv(argv[0], argv);
  _exit(127);
}

}  // namespace

std::string_view Version() { return GPUWARD_VERSION; }

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> Environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string BesideThisProgram(std::string_view name) {
  static const std::string directory = DirectoryOf(LinkTarget("/proc/self/exe"));
  return fmt::format("{}/{}", directory, name);
}

std::string FindProgram(std::string_view name, std::string_view more) {
  const std::string path = fmt::format("{}:{}", Environment("PATH").value_or(""), more);
  for (const std::string_view directory : Split(path, ':')) {
    std::string file = fmt::format("{}/{}", directory, name);
    if (directory.starts_with('/') && access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

Result<pid_t> Spawn(const Launch& launch) {
  const std::vector<char*> argv = Argv(launch.arguments);
  if (access(argv[0], X_OK) != 0) return FailWithErrno("cannot run {}", argv[0]);
  const Fd null = TRY(Open("/dev/null", O_RDWR));

  // Until the child has reset them, it would run this process's signal handlers.
  const SignalBlocker until_forked;
  const pid_t pid = fork();
  if (pid == 0) BecomeChild(launch, null.Get(), argv.data());
  if (pid < 0) return FailWithErrno("cannot start {}", launch.arguments[0]);
  return pid;
}

Result<std::string> Rewound(const Fd& file) {
  lseek(file.Get(), 0, SEEK_SET);
  return ReadAll(file.Get(), kLargestOutput, "a program's output");
}

Result<std::string> Capture(const std::vector<std::string>& arguments) {
  const Fd output(memfd_create("stdout", MFD_CLOEXEC));
  const Fd errors(memfd_create("stderr", MFD_CLOEXEC));
  if (!output || !errors) return FailWithErrno("cannot start {}", arguments[0]);
  const pid_t pid =
      TRY(Spawn({.arguments = arguments, .output = output.Get(), .errors = errors.Get()}));
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  if (status != 0) return FailLike(status, TRY(Rewound(errors)));
  return Rewound(output);
}

Failure FailLike(int wait_status, std::string_view its_stderr) {
  constexpr std::string_view kPrefix = "gpuward: ";
  const auto lines = Split(its_stderr, '\n');
  const auto said =
      std::ranges::find_if(lines, [&](auto line) { return line.starts_with(kPrefix); });
  if (said == lines.end()) {
    return Fail("a helper program " + DescribeExit(wait_status), std::string(Trim(its_stderr)));
  }
  const bool bad_input =
      WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == static_cast<int>(ExitStatus::kBadInput);
  const std::string message(said->substr(kPrefix.size()));
  const std::string hint(said + 1 == lines.end() ? "" : Trim(said[1]));
  return bad_input ? BadInput(message, hint) : Fail(message, hint);
}

Failure Execute(const std::vector<std::string>& arguments) {
  const std::vector<char*> argv = Argv(arguments);
  execvp(argv[0], argv.data());
  return FailWithErrno("cannot run {}", argv[0]);
}

std::string DescribeExit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  }
  const int number = WTERMSIG(wait_status);
  return fmt::format("was killed by signal {} ({})", number, strsignal(number));
}

void CloseDescriptorsFrom(int first) {
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
  // Before Linux 5.9. Containers allow a billion descriptors, so stop at a number never reached.
  const auto end = std::min(sysconf(_SC_OPEN_MAX), 65536L);
  for (int fd = first; fd < end; ++fd) close(fd);
}

void FillStandardDescriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

std::size_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

}  // namespace gpuward
