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

constexpr std::size_t kMaxOutputBytes = std::size_t{1} << 20;

std::vector<char*> Argv(const std::vector<std::string>& arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  return argv;
}

[[noreturn]] void ExecChild(const SpawnOptions& options, int null, char* const* argv) {
  setsid();
  if (options.dies_with_parent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Each descriptor is first copied to a high number, because dup2 could overwrite the original.
  std::array<int, 4> wanted{options.input < 0 ? null : options.input,
                            options.output < 0 ? null : options.output, options.errors,
                            options.channel};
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

std::optional<std::string> GetEnvironmentVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string PathBesideProgram(std::string_view name) {
  static const std::string directory = DirectoryOf(LinkTarget("/proc/self/exe"));
  return fmt::format("{}/{}", directory, name);
}

std::string FindProgram(std::string_view name, std::string_view extra_path) {
  const std::string path =
      fmt::format("{}:{}", GetEnvironmentVariable("PATH").value_or(""), extra_path);
  for (const std::string_view directory : Split(path, ':')) {
    std::string file = fmt::format("{}/{}", directory, name);
    if (directory.starts_with('/') && access(file.c_str(), X_OK) == 0) return file;
  }
  return {};
}

Result<pid_t> Spawn(const SpawnOptions& options) {
  const std::vector<char*> argv = Argv(options.arguments);
  if (access(argv[0], X_OK) != 0) return FailWithErrno("cannot run {}", argv[0]);
  const Fd null = TRY(Open("/dev/null", O_RDWR));

  // The child must not run this process's signal handlers before it has reset them.
  const SignalBlocker until_forked;
  const pid_t pid = fork();
  if (pid == 0) ExecChild(options, null.Get(), argv.data());
  if (pid < 0) return FailWithErrno("cannot start {}", options.arguments[0]);
  return pid;
}

Result<std::string> ReadCapturedOutput(const Fd& file) {
  lseek(file.Get(), 0, SEEK_SET);
  return ReadAll(file.Get(), kMaxOutputBytes, "a program's output");
}

Result<std::string> RunAndCaptureOutput(const std::vector<std::string>& arguments) {
  const Fd output(memfd_create("stdout", MFD_CLOEXEC));
  const Fd errors(memfd_create("stderr", MFD_CLOEXEC));
  if (!output || !errors) return FailWithErrno("cannot start {}", arguments[0]);
  const pid_t pid =
      TRY(Spawn({.arguments = arguments, .output = output.Get(), .errors = errors.Get()}));
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  if (status != 0) return FailWithChildError(status, TRY(ReadCapturedOutput(errors)));
  return ReadCapturedOutput(output);
}

Failure FailWithChildError(int wait_status, std::string_view stderr_text) {
  constexpr std::string_view kPrefix = "gpuward: ";
  const auto lines = Split(stderr_text, '\n');
  const auto error_line =
      std::ranges::find_if(lines, [&](auto line) { return line.starts_with(kPrefix); });
  if (error_line == lines.end()) {
    return Fail("a helper program " + DescribeExit(wait_status), std::string(Trim(stderr_text)));
  }
  const bool bad_input =
      WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == static_cast<int>(ExitStatus::kBadInput);
  const std::string message(error_line->substr(kPrefix.size()));
  const std::string hint(error_line + 1 == lines.end() ? "" : Trim(error_line[1]));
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
  // Linux has close_range only from 5.9 on. A container may allow a billion descriptors, so the
  // loop stops at a number that gpuward does not reach.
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
